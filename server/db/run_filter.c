/* The statement is put together from constants and the numbers of parameters. Keys and operands are always bound. */
#include "server/db/run_filter.h"

#include <math.h>

#include "server/db/runs.h"

enum {
    MOST_ARGS = 2 + 3 * FILTER_MAX_CONDITIONS
};

/* PostgreSQL 13 has no infinite numeric. This is larger than any number that a config or a condition can hold. */
#define ENDLESS "1e9999"

struct statement {
    struct arena *arena;
    const char *in_projects;
    struct arg args[MOST_ARGS];
    size_t arg_count;
};

static const char *const SIGNS[] = {
    [COMPARE_EQUAL] = "=",    [COMPARE_UNEQUAL] = "<>", [COMPARE_BELOW] = "<",
    [COMPARE_AT_MOST] = "<=", [COMPARE_ABOVE] = ">",    [COMPARE_AT_LEAST] = ">=",
};

/* Returns the parameter's name, with a cast. */
static const char *bind_arg(struct statement *statement, struct arg arg, const char *type)
{
    statement->args[statement->arg_count++] = arg;
    return arena_printf(statement->arena, "$%zu::%s", statement->arg_count, type);
}

/* The member as a numeric, also if it is a string that spells one; otherwise NULL. */
static const char *number_text(struct arena *arena, const char *value, const char *text)
{
    return arena_printf(arena,
                        "CASE jsonb_typeof(%s) WHEN 'number' THEN %s::numeric WHEN 'string' THEN CASE"
                        " WHEN %s COLLATE \"C\" ~ '" DECIMAL_PATTERN "' THEN %s::numeric"
                        " WHEN %s IN ('Infinity', 'inf') THEN " ENDLESS
                        " WHEN %s IN ('-Infinity', '-inf') THEN -" ENDLESS " END END",
                        value, value, text, text, text, text);
}

static const char *finite_operand(const char *operand)
{
    if (text_equal(operand, "Infinity"))
        return ENDLESS;
    return text_equal(operand, "-Infinity") ? "-" ENDLESS : operand;
}

/* It is NULL or false for a member of another kind than the operand, or a missing one. */
static const char *member_test(struct statement *statement, const struct condition *condition, const char *key,
                               const char *sign)
{
    struct arena *arena = statement->arena;
    const char *value = arena_printf(arena, "(members -> %s)", key);
    const char *text = arena_printf(arena, "(members ->> %s)", key);
    if (condition->kind == OPERAND_NUMBER)
        return arena_printf(arena, "%s %s %s", number_text(arena, value, text), sign,
                            bind_arg(statement, arg_text(finite_operand(condition->operand)), "numeric"));
    if (condition->kind == OPERAND_LIST)
        return arena_printf(arena, "%s = %s", value, bind_arg(statement, arg_text(condition->operand), "jsonb"));
    const char *operand = bind_arg(statement, arg_text(condition->operand), "text");
    if (condition->kind == OPERAND_WORD)
        return arena_printf(arena, "coalesce(%s, %s::text) IN (%s, %s)", text, value, operand,
                            bind_arg(statement, arg_text(condition->python_operand), "text"));
    return arena_printf(arena, "%s COLLATE \"C\" %s %s AND jsonb_typeof(%s) = 'string'", text, sign, operand, value);
}

static const char *config_test(struct statement *statement, const struct condition *condition, const char *key)
{
    if (condition->comparison != COMPARE_UNEQUAL)
        return member_test(statement, condition, key, SIGNS[condition->comparison]);
    return arena_printf(statement->arena, "members ? %s AND (%s) IS NOT TRUE", key,
                        member_test(statement, condition, key, SIGNS[COMPARE_EQUAL]));
}

/* A config passes if each part that holds a wanted key is there, and passes the tests of its keys. The parts of a
 * config lie side by side, so one pass for all conditions is much quicker than a pass for each. NULL if there are none.
 */
static const char *runs_by_config(struct statement *statement, const struct run_filter *filter)
{
    struct arena *arena = statement->arena;
    struct strings parts = { 0 };
    struct strings tests = { 0 };
    for (size_t i = 0; i < filter->count; i++) {
        const struct condition *condition = &filter->conditions[i];
        if (condition->subject != SUBJECT_CONFIG)
            continue;
        const char *key = bind_arg(statement, arg_text(condition->key), "text");
        const char *part = arena_printf(arena, "config_part(%s)", key);
        strings_add(arena, &parts, part);
        strings_add(arena, &tests,
                    arena_printf(arena, "(part <> %s OR %s)", part, config_test(statement, condition, key)));
    }
    if (!parts.count)
        return NULL;
    const char *wanted = strings_join(arena, &parts, ", ");
    const char *passes = arena_printf(arena,
                                      "WHERE part IN (%s) AND %s AND %s GROUP BY 1"
                                      " HAVING count(*) = (SELECT count(DISTINCT part) FROM unnest(ARRAY[%s]) part)",
                                      wanted, statement->in_projects, strings_join(arena, &tests, " AND "), wanted);
    /* A run inherits its project's config whole or not at all. */
    return arena_printf(arena,
                        "(SELECT run_id FROM run_config_parts %s UNION ALL SELECT id FROM runs WHERE config IS NULL"
                        " AND project_id = ANY (ARRAY(SELECT project_id FROM project_config_parts %s)))",
                        passes, passes);
}

static const char *runs_by_curve(struct statement *statement, const struct condition *condition)
{
    static const char *const columns[] = {
        [SUBJECT_LAST] = "last_value",
        [SUBJECT_MIN] = "min_value",
        [SUBJECT_MAX] = "max_value",
    };
    double number = NAN;
    parse_double(condition->operand, &number);
    const char *column = columns[condition->subject];
    const char *name = bind_arg(statement, arg_text(condition->key), "text");
    const char *operand = bind_arg(statement, arg_double(number), "float8");
    /* PostgreSQL puts NaN above every number. */
    const char *no_nan =
        comparison_orders(condition->comparison) ? arena_printf(statement->arena, " AND %s <> 'NaN'", column) : "";
    return arena_printf(statement->arena, "SELECT run_id FROM curves WHERE name = %s AND %s AND %s %s %s%s", name,
                        statement->in_projects, column, SIGNS[condition->comparison], operand, no_nan);
}

static const char *filter_text(struct statement *statement, const struct run_filter *filter)
{
    struct arena *arena = statement->arena;
    struct strings sets = { 0 };
    const char *by_config = runs_by_config(statement, filter);
    if (by_config)
        strings_add(arena, &sets, by_config);
    for (size_t i = 0; i < filter->count; i++)
        if (filter->conditions[i].subject != SUBJECT_CONFIG)
            strings_add(arena, &sets, runs_by_curve(statement, &filter->conditions[i]));
    return arena_printf(arena, "WITH typed AS (SELECT $1::bool, $2::int8[]) %s",
                        strings_join(arena, &sets, " INTERSECT "));
}

enum rc db_filter_runs(struct sql *sql, const struct run_listing *listing, struct arg *out, struct err *err)
{
    if (!listing->filter.count) {
        *out = (struct arg){ .type = ARG_NULL };
        return RC_OK;
    }
    struct statement statement = {
        .arena = sql->arena,
        .in_projects = db_in_listed_projects(listing),
        .args = { arg_bool(listing->all_projects), arg_ints(listing->project_ids, listing->project_count) },
        .arg_count = 2,
    };
    const char *text = filter_text(&statement, &listing->filter);
    const int64_t *ids = NULL;
    size_t count = 0;
    if (sql_ints_once(sql, text, (struct args){ statement.args, statement.arg_count }, &ids, &count, err))
        return err->code;
    *out = arg_ints(ids, count);
    return RC_OK;
}
