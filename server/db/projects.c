#include "server/db/projects.h"

#include "server/db/query.h"

void db_read_settings(struct rows *rows, struct run_settings *out)
{
    out->has_texts = row_bool(rows);
    out->config = row_written_json(rows);
    out->notes = row_text(rows);
    out->status = row_text(rows);
    out->best = row_json(rows);
    out->keep = row_json(rows);
    bool unset = row_is_null(rows);
    bool allow_nan = row_bool(rows);
    out->allow_nan = unset ? NULL : json_boolean(allow_nan);
    out->stall_after_s = row_json(rows);
}

void db_read_project(struct rows *rows, struct project *out)
{
    out->id = row_int(rows);
    out->name = row_text(rows);
    db_read_settings(rows, &out->settings);
    out->quota_bytes = row_int(rows);
    out->quota_ceiling_bytes = row_int(rows);
    out->created_us = row_time_us(rows);
    out->protected_tags = row_strings(rows);
    out->deleted_us = row_time_us(rows);
}

/* Leaves `out` alone if there is no row. */
static enum rc query_project(struct sql *sql, const char *text, struct args args, struct project *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, text, args, &rows, err))
        return err->code;
    if (rows_next(&rows))
        db_read_project(&rows, out);
    return RC_OK;
}

enum rc db_project_exists(struct sql *sql, const char *name, bool *out, struct err *err)
{
    return sql_bool(sql, "SELECT EXISTS (SELECT FROM projects WHERE name = $1)", ARGS(name), out, err);
}

enum rc db_project_find(struct sql *sql, const struct permit *permit, struct project *out, struct err *err)
{
    *out = project_absent(permit_project(permit));
    return query_project(sql, "SELECT " PROJECT_COLUMNS(WITHOUT_TEXTS) " FROM projects p WHERE name = $1",
                         ARGS(out->name), out, err);
}

enum rc db_project_lock(struct sql *sql, struct project *project, struct err *err)
{
    return query_project(sql,
                         "SELECT " PROJECT_COLUMNS(WITHOUT_TEXTS) " FROM projects p WHERE id = $1 FOR NO KEY UPDATE",
                         ARGS(project->id), project, err);
}

enum rc db_project_load_texts(struct sql *sql, struct project *project, struct err *err)
{
    return query_project(sql, "SELECT " PROJECT_COLUMNS(WITH_TEXTS) " FROM projects p WHERE id = $1", ARGS(project->id),
                         project, err);
}

enum rc db_project_create(struct sql *sql, const struct permit *permit, struct err *err)
{
    return sql_run(sql, "INSERT INTO projects (name) VALUES ($1) ON CONFLICT DO NOTHING", ARGS(permit_project(permit)),
                   err);
}

enum rc db_project_update(struct sql *sql, const struct project *project, struct err *err)
{
    const struct run_settings *set = &project->settings;
    return sql_run(
        sql,
        "UPDATE projects SET config = CASE WHEN $11 THEN $2 ELSE config END,"
        " notes = CASE WHEN $11 THEN $3 ELSE notes END, status = $4, best = $5, keep = $6,"
        " allow_nan = $7::text::bool, quota_bytes = nullif($8::int8, -1),"
        " quota_ceiling_bytes = nullif($9::int8, -1), stall_after_s = $10, protected_tags = $12::text[] WHERE id = $1",
        ARGS(project->id, set->config, set->notes, set->status, set->best, set->keep, set->allow_nan,
             project->quota_bytes, project->quota_ceiling_bytes, set->stall_after_s, set->has_texts,
             arg_texts(project->protected_tags.items, project->protected_tags.count)),
        err);
}

/* Two statements, so that the second sees a run whose insert the first had to wait for. */
enum rc db_project_delete(struct sql *sql, int64_t id, bool *out_deleted, struct err *err)
{
    if (sql_run(sql, "SELECT FROM projects WHERE id = $1 FOR UPDATE", ARGS(id), err))
        return err->code;
    return sql_bool(sql,
                    "UPDATE projects SET deleted_at = coalesce(deleted_at, now()) WHERE id = $1"
                    " AND NOT EXISTS (SELECT FROM runs WHERE project_id = $1 AND trashed_at IS NULL) RETURNING true",
                    ARGS(id), out_deleted, err);
}

enum rc db_project_restore(struct sql *sql, int64_t id, struct err *err)
{
    return sql_run(sql, "UPDATE projects SET deleted_at = NULL WHERE id = $1", ARGS(id), err);
}

enum rc db_project_remove(struct sql *sql, int64_t id, const char *owner, struct err *err)
{
    return sql_run(sql,
                   "WITH gone AS (DELETE FROM projects WHERE id = $1 RETURNING name),"
                   " queues AS (DELETE FROM claim_queues WHERE project_id = $1),"
                   " quiet AS (DELETE FROM alerts WHERE project = (SELECT name FROM gone))"
                   " DELETE FROM blob_owners WHERE owner = $2",
                   ARGS(id, owner), err);
}

enum rc db_project_runs(struct sql *sql, int64_t id, bool trashed, struct strings *out, struct err *err)
{
    return sql_texts(sql, "SELECT name FROM runs WHERE project_id = $1 AND (trashed_at IS NOT NULL) = $2 ORDER BY name",
                     ARGS(id, trashed), out, err);
}

enum rc db_projects_page(struct sql *sql, const char *after, int64_t limit, struct project **out, size_t *out_count,
                         struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT " PROJECT_COLUMNS(
                      WITH_TEXTS) " FROM projects p WHERE name > $1 AND deleted_at IS NULL ORDER BY name LIMIT $2",
                  ARGS(after, limit), &rows, err))
        return err->code;
    *out = ARENA_NEW(sql->arena, struct project, rows.count);
    *out_count = rows.count;
    for (struct project *project = *out; rows_next(&rows); project++)
        db_read_project(&rows, project);
    return RC_OK;
}

enum rc db_project_names(struct sql *sql, struct project **out, size_t *out_count, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "SELECT id, name FROM projects", NO_ARGS, &rows, err))
        return err->code;
    *out = ARENA_NEW(sql->arena, struct project, rows.count);
    *out_count = rows.count;
    for (struct project *project = *out; rows_next(&rows); project++) {
        project->id = row_int(&rows);
        project->name = row_text(&rows);
    }
    return RC_OK;
}

enum rc db_projects_total(struct sql *sql, const int64_t *ids, size_t count, struct project_totals *out,
                          struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT t.* FROM unnest($1::int8[]) WITH ORDINALITY p(id, place), LATERAL ("
                  " SELECT count(*), sum(kept_count)::int8 AS kept, sum(kept_bytes)::int8 AS bytes, max(updated_at)"
                  " FROM runs WHERE project_id = p.id AND trashed_at IS NULL) t ORDER BY p.place",
                  ARGS(arg_ints(ids, count)), &rows, err))
        return err->code;
    for (; rows_next(&rows); out++) {
        out->runs = row_int(&rows);
        out->checkpoints = row_int(&rows);
        out->size = (uint64_t)row_int(&rows);
        out->updated_us = row_time_us(&rows);
    }
    return RC_OK;
}
