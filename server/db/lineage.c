#include "server/db/lineage.h"

#include "server/db/query.h"

/* A slim checkpoint answers for the whole one's id, and has its source. */
enum rc db_descendant(struct sql *sql, const struct permit *permit, const char *id, struct descendant *out,
                      struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT r.name, CASE WHEN c.state = 'trashed' OR r.trashed_at IS NOT NULL THEN 'trashed'"
                  " WHEN c.id = $2 THEN 'complete' ELSE 'slimmed' END, coalesce(c.source, r.parent),"
                  " CASE WHEN c.source IS NULL THEN r.ancestors ELSE c.ancestors END"
                  " FROM checkpoints c JOIN runs r ON r.id = c.run_id WHERE (c.id = $2 OR c.slimmed_from = $2)"
                  " AND c.project_id = (SELECT id FROM projects WHERE name = $1)"
                  " ORDER BY c.state = 'trashed', c.id <> $2 LIMIT 1",
                  ARGS(permit_project(permit), id), &rows, err))
        return err->code;
    *out = (struct descendant){ 0 };
    if (!rows_next(&rows))
        return RC_OK;
    out->run = row_text(&rows);
    out->state = row_text(&rows);
    out->ancestry.link = row_json(&rows);
    out->ancestry.further = row_json(&rows);
    return RC_OK;
}

enum rc db_checkpoint_set_source(struct sql *sql, int64_t pk, struct ancestry source, struct err *err)
{
    return sql_run(sql, "UPDATE checkpoints SET source = $2, ancestors = $3 WHERE pk = $1",
                   ARGS(pk, source.link, source.further), err);
}

enum rc db_checkpoint_copy_source(struct sql *sql, int64_t from_pk, int64_t to_pk, struct err *err)
{
    return sql_run(sql,
                   "UPDATE checkpoints c SET source = old.source, ancestors = old.ancestors FROM checkpoints old"
                   " WHERE old.pk = $1 AND old.source IS NOT NULL AND c.pk = $2",
                   ARGS(from_pk, to_pk), err);
}

enum rc db_run_set_parent(struct sql *sql, int64_t run_id, struct ancestry parent, struct err *err)
{
    return sql_run(sql, "UPDATE runs SET parent = $2, ancestors = $3 WHERE id = $1",
                   ARGS(run_id, parent.link, parent.further), err);
}

enum rc db_attempt_set_start(struct sql *sql, int64_t attempt_id, struct attempt_start start, struct err *err)
{
    return sql_run(sql, "UPDATE attempts SET init = $2, context = $3 WHERE id = $1",
                   ARGS(attempt_id, start.init, start.context), err);
}

enum rc db_attempt_fill_context(struct sql *sql, int64_t attempt_id, json_t *context, struct err *err)
{
    return sql_run(sql, "UPDATE attempts SET context = $2 WHERE id = $1 AND context IS NULL", ARGS(attempt_id, context),
                   err);
}

enum rc db_attempt_starts(struct sql *sql, struct attempts attempts, struct attempt_start **out, struct err *err)
{
    struct rows rows;
    int64_t *ids = ARENA_NEW(sql->arena, int64_t, attempts.count);
    for (size_t i = 0; i < attempts.count; i++)
        ids[i] = attempts.items[i].id;
    if (sql_query(sql,
                  "SELECT a.init, a.context FROM unnest((SELECT $1::int8[])) WITH ORDINALITY w (id, place)"
                  " LEFT JOIN LATERAL (SELECT * FROM attempts WHERE id = w.id OFFSET 0) a ON true ORDER BY w.place",
                  ARGS(arg_ints(ids, attempts.count)), &rows, err))
        return err->code;
    *out = ARENA_NEW(sql->arena, struct attempt_start, attempts.count);
    for (struct attempt_start *start = *out; rows_next(&rows); start++) {
        start->init = row_json(&rows);
        start->context = row_written_json(&rows);
    }
    return RC_OK;
}

enum rc db_mirrored_commit(struct sql *sql, const char *repo, const char *revision, const char **out, struct err *err)
{
    struct strings commits;
    if (sql_texts(sql,
                  "SELECT c.sha FROM mirror_names n JOIN mirror_repos r ON r.id = n.repo_id AND r.public"
                  " JOIN mirror_refs f ON f.repo_id = r.id JOIN mirror_commits c ON c.id = f.commit_id"
                  " WHERE n.name = $1 AND f.name = $2",
                  ARGS(repo, revision), &commits, err))
        return err->code;
    *out = commits.count ? commits.items[0] : NULL;
    return RC_OK;
}
