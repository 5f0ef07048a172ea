#include "server/db/metric_names.h"

#include "server/db/query.h"

/* One index lookup for each distinct name, however many runs have it. The recursion ends with the page. */
/* clang-format off */
#define NAMES(condition) \
    "WITH RECURSIVE found (name) AS (SELECT $1::text COLLATE \"C\" UNION ALL SELECT (SELECT v.name FROM curves v" \
    "  WHERE " condition " AND v.name > found.name AND v.count > 0" \
    "  AND (SELECT trashed_at IS NULL FROM runs WHERE id = v.run_id) ORDER BY v.name LIMIT 1)" \
    " FROM found WHERE found.name IS NOT NULL)" \
    " SELECT name FROM found WHERE name > $1 AND strpos(lower(name COLLATE \"default\"), lower($2::text)) > 0 LIMIT $3"
static const char NAMES_IN_PROJECTS[] =
    "SELECT DISTINCT name FROM unnest($4::int8[]) p (id), LATERAL (" NAMES("v.project_id = p.id") ") own"
    " ORDER BY name LIMIT $3";
/* clang-format on */

enum rc db_metric_names(struct sql *sql, const struct run_listing *listing, const char *after, struct strings *out,
                        struct err *err)
{
    const char *search = listing->search ? listing->search : "";
    after = after ? after : "";
    if (listing->all_projects)
        return sql_texts(sql, NAMES("true"), ARGS(after, search, listing->limit), out, err);
    return sql_texts(sql, NAMES_IN_PROJECTS,
                     ARGS(after, search, listing->limit, arg_ints(listing->project_ids, listing->project_count)), out,
                     err);
}

/* Most runs share a few rules, so they are grouped by their text before any is parsed. */
static const char RULES[] =
    "WITH rules AS MATERIALIZED (SELECT best ->> 'metric' AS metric, * FROM ("
    "  SELECT best, true AS of_project, coalesce((SELECT max(updated_at) FROM runs WHERE project_id = p.id),"
    "   created_at) AS updated_at, id FROM projects p"
    "  WHERE best IS NOT NULL AND deleted_at IS NULL AND ($1 OR id = ANY ($2::int8[]))"
    "  UNION ALL (SELECT best::text::json, false, max(updated_at), max(id) FROM runs"
    "  WHERE best IS NOT NULL AND trashed_at IS NULL AND ($1 OR project_id = ANY ($2::int8[]))"
    "  GROUP BY best::text)) each_rule)"
    " SELECT best, of_project FROM unnest($3::text[]) WITH ORDINALITY wanted (metric, place) LEFT JOIN"
    " (SELECT DISTINCT ON (metric) * FROM rules ORDER BY metric, of_project DESC, best ->> 'mode' IS NULL,"
    "  updated_at DESC, id DESC) chosen"
    " USING (metric) ORDER BY place";

enum rc db_metric_rules(struct sql *sql, const struct run_listing *listing, const struct strings *names,
                        struct naming_rule **out, struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql, RULES,
                       ARGS(listing->all_projects, arg_ints(listing->project_ids, listing->project_count),
                            arg_texts(names->items, names->count)),
                       &rows, err))
        return err->code;
    *out = ARENA_NEW(sql->arena, struct naming_rule, rows.count);
    for (struct naming_rule *rule = *out; rows_next(&rows); rule++) {
        rule->best = row_json(&rows);
        rule->of_project = row_bool(&rows);
    }
    return RC_OK;
}
