#include "server/db/runs.h"

#include "server/db/projects.h"
#include "server/db/query.h"
#include "server/db/run_filter.h"
#include "server/db/standing.h"

#define RUN_COLUMNS(TEXTS)                                                                                             \
    PROJECT_COLUMNS(TEXTS)                                                                                             \
    ", r.id, r.name, " SETTINGS_COLUMNS(                                                                               \
        "r", TEXTS) ", r.kept_count, r.kept_bytes, r.created_at, r.updated_at, r.trashed_at,"                          \
                    " r.last_version IS NOT NULL, r.parent"
/* Both follow a subquery `r` of runs. */
#define LATEST_OF_RUN                                                                                                  \
    "(SELECT c.id, c.step" LATEST_CONTENDERS(                                                                          \
        "r.id", "r.last_version IS NULL AND " SQL_HEALTHY) " LIMIT 1)"                                                 \
                                                           " UNION ALL (SELECT c.id, c.step" NEWEST_VERSION(           \
                                                               "r.id", "r.last_version IS NOT NULL") ")"
#define SUMMARY_JOINS " JOIN projects p ON p.id = r.project_id LEFT JOIN LATERAL (" LATEST_OF_RUN ") latest ON true"
#define SUMMARY_COLUMNS                                                                                                \
    RUN_COLUMNS(WITH_TEXTS) ", latest.id, latest.step, (SELECT activity FROM run_jobs WHERE run_id = r.id)"

static void read_run(struct rows *rows, struct run *out)
{
    db_read_project(rows, &out->project);
    out->id = row_int(rows);
    out->name = row_text(rows);
    db_read_settings(rows, &out->own);
    out->checkpoint_count = row_int(rows);
    out->size = (uint64_t)row_int(rows);
    out->created_us = row_time_us(rows);
    out->updated_us = row_time_us(rows);
    out->trashed_us = row_time_us(rows);
    out->versioned = row_bool(rows);
    out->parent = row_json(rows);
    out->settings = run_effective_settings(out);
}

static enum rc query_run(struct sql *sql, const char *text, const struct permit *permit, const char *name,
                         struct run *out, struct err *err)
{
    const char *project = permit_project(permit);
    struct rows rows;
    if (sql_query(sql, text, ARGS(project, name), &rows, err))
        return err->code;
    *out = (struct run){ .project = project_absent(project) };
    if (rows_next(&rows))
        read_run(&rows, out);
    if (!out->id)
        out->name = name;
    out->asked_as = text_equal(out->name, name) ? NULL : name;
    return RC_OK;
}

/* The run that has or once had the name $2 in project $1. It is settled before any wait for the run's lock, so a write
 * that waited for a rename still finds its run. */
#define NAMED_RUN                                                                                                      \
    "(SELECT coalesce((SELECT id FROM runs WHERE project_id = named.id AND name = $2), (SELECT run_id FROM "           \
    "former_names"                                                                                                     \
    " WHERE project_id = named.id AND name = $2)) FROM projects named WHERE named.name = $1)"

enum rc db_run_find(struct sql *sql, const struct permit *permit, const char *name, struct run *out, struct err *err)
{
    return query_run(sql,
                     "SELECT " RUN_COLUMNS(WITHOUT_TEXTS) " FROM projects p LEFT JOIN runs r ON r.id = " NAMED_RUN
                                                          " WHERE p.name = $1",
                     permit, name, out, err);
}

enum rc db_run_lock(struct sql *sql, const struct permit *permit, const char *name, struct run *out, struct err *err)
{
    return query_run(sql,
                     "SELECT " RUN_COLUMNS(WITHOUT_TEXTS) " FROM projects p JOIN runs r ON r.project_id = p.id"
                                                          " WHERE r.id = " NAMED_RUN " FOR NO KEY UPDATE OF r",
                     permit, name, out, err);
}

enum rc db_run_own_settings(struct sql *sql, int64_t run_id, struct run_settings *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "SELECT " SETTINGS_COLUMNS("r", WITH_TEXTS) " FROM runs r WHERE id = $1", ARGS(run_id), &rows,
                  err))
        return err->code;
    rows_next(&rows);
    db_read_settings(&rows, out);
    return RC_OK;
}

enum rc db_run_create(struct sql *sql, int64_t project_id, const char *name, struct err *err)
{
    return sql_run(
        sql,
        "INSERT INTO runs (project_id, name) SELECT id, $2 FROM projects WHERE id = $1 AND NOT EXISTS"
        " (SELECT FROM former_names WHERE project_id = $1 AND name = $2) FOR KEY SHARE ON CONFLICT DO NOTHING",
        ARGS(project_id, name), err);
}

enum rc db_run_rename(struct sql *sql, int64_t run_id, const char *name, struct err *err)
{
    return sql_run(sql, "UPDATE runs SET name = $2, renamed_at = clock_timestamp(), updated_at = now() WHERE id = $1",
                   ARGS(run_id, name), err);
}

enum rc db_run_update(struct sql *sql, int64_t run_id, const struct run_settings *own, struct err *err)
{
    return sql_run(
        sql,
        "UPDATE runs SET config = CASE WHEN $9 THEN $2 ELSE config END, notes = CASE WHEN $9 THEN $3 ELSE notes END,"
        " status = $4, best = $5, keep = $6,"
        " allow_nan = $7::text::bool, stall_after_s = $8, updated_at = now() WHERE id = $1",
        ARGS(run_id, own->config, own->notes, own->status, own->best, own->keep, own->allow_nan, own->stall_after_s,
             own->has_texts),
        err);
}

enum rc db_run_touch(struct sql *sql, int64_t run_id, struct err *err)
{
    return sql_run(sql, "UPDATE runs SET updated_at = now() WHERE id = $1 AND updated_at < now()", ARGS(run_id), err);
}

static void read_summaries(struct rows *rows, struct run_summary **out, size_t *out_count)
{
    *out = ARENA_NEW(rows->arena, struct run_summary, rows->count);
    *out_count = rows->count;
    for (struct run_summary *summary = *out; rows_next(rows); summary++) {
        read_run(rows, &summary->run);
        summary->latest_id = row_text(rows);
        summary->latest_step = row_int(rows);
        summary->activity = row_text(rows);
    }
}

const char *db_in_listed_projects(const struct run_listing *listing)
{
    /* With one project, plain equality lets the planner read its index in order. */
    return listing->project_count == 1 ? "($1 OR project_id = ($2::int8[])[1])" : "($1 OR project_id = ANY($2))";
}

/* Fetching and sorting all that a search finds is quickest, unless it finds so many that a page fills sooner by trying
 * each run in turn. */
static enum rc choose_filter(struct sql *sql, const struct run_listing *listing, const char **out, struct err *err)
{
    bool finds_many = false;
    if (listing->search && listing->order != RUNS_BY_CREATION &&
        sql_bool(sql, "SELECT EXISTS (SELECT FROM run_texts WHERE strpos(folded, lower($1)) > 0 OFFSET 1500)",
                 ARGS(listing->search), &finds_many, err))
        return err->code;
    *out = finds_many ? RUN_HAS_LISTED_STATE " AND EXISTS (" RUNS_FOUND " AND run_id = r.id OFFSET 0)" : RUN_IS_LISTED;
    return RC_OK;
}

enum rc db_runs_page(struct sql *sql, const struct run_listing *listing, struct run_summary **out, size_t *out_count,
                     struct err *err)
{
    static const struct {
        const char *column;
        const char *after;
    } orders[] = {
        [RUNS_BY_CREATION] = { "r.id", "$5::int8" },
        [RUNS_BY_UPDATE] = { "r.updated_at", "timestamptz 'epoch' + $6::int8 * interval '1 microsecond'" },
        [RUNS_BY_NAME] = { "r.name", "$7::text" },
    };
    const char *filter = NULL;
    struct arg passing;
    if (choose_filter(sql, listing, &filter, err) || db_filter_runs(sql, listing, &passing, err))
        return err->code;
    const char *column = orders[listing->order].column;
    const char *direction = listing->descending ? "DESC" : "ASC";
    const char *order = arena_printf(sql->arena, "ORDER BY %s %s, r.id %s", column, direction, direction);
    const char *text = arena_printf(
        sql->arena,
        "WITH typed AS (SELECT $2::int8[], $6::int8, $7::text) SELECT " SUMMARY_COLUMNS " FROM (SELECT * FROM runs r"
        " WHERE %s AND %s AND " RUN_PASSES_FILTER " AND ($5::int8 = 0 OR (%s, r.id) %c (%s, $5))"
        " %s LIMIT $8) r" SUMMARY_JOINS " %s",
        db_in_listed_projects(listing), filter, column, listing->descending ? '<' : '>', orders[listing->order].after,
        order, order);

    struct rows rows;
    if (sql_query_once(sql, text,
                       ARGS(listing->all_projects, arg_ints(listing->project_ids, listing->project_count),
                            listing->trashed, listing->search, listing->after_id, listing->after_updated_us,
                            listing->after_name, listing->limit, passing),
                       &rows, err))
        return err->code;
    read_summaries(&rows, out, out_count);
    return RC_OK;
}

enum rc db_runs_by_id(struct sql *sql, const int64_t *ids, size_t count, struct run_summary **out, size_t *out_count,
                      struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT " SUMMARY_COLUMNS " FROM unnest($1::int8[]) WITH ORDINALITY wanted(id, place)"
                  " JOIN runs r ON r.id = wanted.id" SUMMARY_JOINS " ORDER BY wanted.place",
                  ARGS(arg_ints(ids, count)), &rows, err))
        return err->code;
    read_summaries(&rows, out, out_count);
    return RC_OK;
}

enum rc db_run_names(struct sql *sql, const char *text, struct args args, struct run_names *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    *out = (struct run_names){ ARENA_NEW(sql->arena, struct run_name, rows.count), rows.count };
    for (struct run_name *name = out->items; rows_next(&rows); name++) {
        name->project = row_text(&rows);
        name->run = row_text(&rows);
    }
    return RC_OK;
}

enum rc db_runs_unsettled(struct sql *sql, struct run_names *out, struct err *err)
{
    return db_run_names(sql, NAMES_OF_RUNS("SELECT run_id FROM unsettled_runs"), NO_ARGS, out, err);
}

enum rc db_run_mark_settled(struct sql *sql, int64_t run_id, struct err *err)
{
    return sql_run(sql, "DELETE FROM unsettled_runs WHERE run_id = $1", ARGS(run_id), err);
}
