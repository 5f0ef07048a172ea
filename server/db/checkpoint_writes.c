#include "server/db/checkpoint_writes.h"

#include "server/db/lineage.h"
#include "server/db/query.h"
#include "server/model/standing.h"

enum rc db_draft_create(struct sql *sql, struct checkpoint *draft, struct err *err)
{
    return sql_int(sql,
                   "INSERT INTO checkpoints (project_id, run_id, attempt_id, step, state, kind, expected_files,"
                   " root_pk, saved_by) VALUES ($1, $2, $3, $4, 'draft', $8, $5, $6, $7) RETURNING pk",
                   ARGS(draft->project_id, draft->run_id, draft->attempt_id, draft->step, arg_id(draft->expected_files),
                        arg_id(draft->root_pk), draft->saved_by, checkpoint_kind(draft)),
                   &draft->pk, err);
}

enum rc db_draft_update(struct sql *sql, const struct checkpoint *draft, struct err *err)
{
    return sql_run(
        sql,
        "UPDATE checkpoints SET id = $2, state = CASE WHEN $2::text IS NULL THEN 'draft' ELSE 'complete' END,"
        " created_at = CASE WHEN $2::text IS NULL THEN created_at ELSE clock_timestamp() END, touched_at = now(),"
        " kind = $3, placed = $4, abandoned = $5, restored = $6, nan = $7, size = $8, file_count = $9,"
        " world_size = $10, replaces = $11, sent_tags = $12::text[], meta = $13, found = $14, visitor = $15"
        " WHERE pk = $1",
        ARGS(draft->pk, draft->id, checkpoint_kind(draft), draft->placed, draft->abandoned, draft->restored, draft->nan,
             draft->size, draft->file_count, arg_id(draft->world_size), draft->replaces,
             arg_texts(draft->sent_tags.items, draft->sent_tags.count), draft->meta, draft->found, draft->visitor),
        err);
}

enum rc db_draft_remove(struct sql *sql, const struct checkpoint *draft, bool lost, struct err *err)
{
    return sql_run(sql,
                   "WITH gone AS (DELETE FROM checkpoints WHERE pk = $1 AND state = 'draft' RETURNING attempt_id, step)"
                   " INSERT INTO lost_drafts SELECT * FROM gone WHERE $2 ON CONFLICT DO NOTHING",
                   ARGS(draft->pk, lost), err);
}

enum rc db_draft_was_lost(struct sql *sql, int64_t attempt_id, int64_t step, bool *out, struct err *err)
{
    return sql_bool(sql, "SELECT EXISTS (SELECT FROM lost_drafts WHERE attempt_id = $1 AND step = $2)",
                    ARGS(attempt_id, step), out, err);
}

enum rc db_draft_add_rank(struct sql *sql, int64_t pk, int64_t rank, int64_t *out_count, struct err *err)
{
    return sql_int(sql,
                   "WITH added AS (INSERT INTO draft_ranks VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING rank)"
                   " SELECT count(*) + (SELECT count(*) FROM added) FROM draft_ranks WHERE checkpoint_pk = $1",
                   ARGS(pk, rank), out_count, err);
}

enum rc db_draft_missing_ranks(struct sql *sql, const struct checkpoint *draft, const int64_t **out, size_t *out_count,
                               struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "SELECT ARRAY(SELECT rank FROM draft_ranks WHERE checkpoint_pk = $1 ORDER BY rank)",
                  ARGS(draft->pk), &rows, err))
        return err->code;
    rows_next(&rows);
    size_t count = 0;
    const int64_t *reported = row_ints(&rows, &count);
    int64_t *missing = ARENA_NEW(sql->arena, int64_t, (size_t)draft->world_size);
    *out = missing;
    *out_count = 0;
    size_t next = 0;
    for (int64_t rank = 0; rank < draft->world_size; rank++) {
        if (next < count && reported[next] == rank)
            next++;
        else
            missing[(*out_count)++] = rank;
    }
    return RC_OK;
}

enum rc db_checkpoint_update_marks(struct sql *sql, const struct checkpoint *checkpoint, struct err *err)
{
    return sql_run(sql, "UPDATE checkpoints SET placed = $2, replaces = $3, sent_tags = $4::text[] WHERE pk = $1",
                   ARGS(checkpoint->pk, checkpoint->placed, checkpoint->replaces,
                        arg_texts(checkpoint->sent_tags.items, checkpoint->sent_tags.count)),
                   err);
}

enum rc db_checkpoint_hand_over(struct sql *sql, int64_t from_pk, int64_t to_pk, struct err *err)
{
    if (db_checkpoint_copy_source(sql, from_pk, to_pk, err))
        return err->code;
    return sql_run(
        sql,
        "WITH copied_metrics AS (INSERT INTO checkpoint_metrics (checkpoint_pk, name, value, origin, project_id,"
        "  run_id) SELECT $2, name, value, origin, project_id, run_id FROM checkpoint_metrics"
        "  WHERE checkpoint_pk = $1 ON CONFLICT DO NOTHING),"
        " moved_tags AS (UPDATE tags SET checkpoint_pk = $2 WHERE checkpoint_pk = $1)"
        " UPDATE leases SET checkpoint_pk = $2 WHERE checkpoint_pk = $1",
        ARGS(from_pk, to_pk), err);
}

enum rc db_checkpoint_inherit(struct sql *sql, int64_t from_pk, int64_t to_pk, struct err *err)
{
    if (sql_run(sql,
                "WITH copied_files AS (INSERT INTO files (checkpoint_pk, path, owner, blob_id, checked)"
                "  SELECT $2, path, owner, blob_id, checked FROM files WHERE checkpoint_pk = $1)"
                " UPDATE checkpoints c SET slimming = base.slimming, slimmed_from = base.slimmed_from"
                " FROM checkpoints base WHERE base.pk = $1 AND base.slimming IS NOT NULL AND c.pk = $2",
                ARGS(from_pk, to_pk), err))
        return err->code;
    return db_checkpoint_hand_over(sql, from_pk, to_pk, err);
}

enum rc db_checkpoints_abandon(struct sql *sql, int64_t run_id, struct reaches reaches, struct err *err)
{
    return sql_run(
        sql,
        "UPDATE checkpoints SET abandoned = NOT abandoned WHERE pk = ANY (ARRAY(SELECT c.pk"
        " FROM unnest((SELECT $2::int8[]), $3::int8[]) r (attempt_id, step), LATERAL ("
        "  SELECT * FROM checkpoints WHERE attempt_id = r.attempt_id AND step > r.step AND NOT abandoned UNION ALL"
        "  SELECT * FROM checkpoints WHERE attempt_id = r.attempt_id AND step <= r.step AND abandoned OFFSET 0) c"
        " WHERE c.run_id = $1 AND c.state <> 'draft' AND c.kind <> 'extra'))",
        ARGS(run_id, arg_ints(reaches.attempt_ids, reaches.count), arg_ints(reaches.last_steps, reaches.count)), err);
}

enum rc db_checkpoint_adopt(struct sql *sql, int64_t pk, struct err *err)
{
    return sql_run(sql, "UPDATE checkpoints SET visitor = false WHERE pk = $1", ARGS(pk), err);
}

enum rc db_checkpoint_exempt(struct sql *sql, int64_t pk, struct err *err)
{
    return sql_run(sql, "UPDATE checkpoints SET restored = true WHERE pk = $1", ARGS(pk), err);
}

enum rc db_checkpoint_note_read(struct sql *sql, int64_t pk, struct err *err)
{
    /* A reader never waits for a writer: whoever holds the row is as good as a read. */
    return sql_run(sql,
                   "UPDATE checkpoints SET read_at = now()"
                   " WHERE pk = (SELECT pk FROM checkpoints WHERE pk = $1 FOR NO KEY UPDATE SKIP LOCKED)",
                   ARGS(pk), err);
}

enum rc db_checkpoint_set_metrics(struct sql *sql, const struct checkpoint *checkpoint, const struct metrics *metrics,
                                  enum metric_origin origin, struct err *err)
{
    if (!metrics->count)
        return RC_OK;
    return sql_run(sql,
                   "INSERT INTO checkpoint_metrics AS m (checkpoint_pk, project_id, run_id, origin, name, value)"
                   " SELECT $1, $2, $3, $4, * FROM unnest($5::text[], $6::float8[])"
                   " ON CONFLICT (checkpoint_pk, name) DO UPDATE SET value = excluded.value, origin = excluded.origin"
                   " WHERE m.origin <= excluded.origin",
                   ARGS(checkpoint->pk, checkpoint->project_id, checkpoint->run_id, (int64_t)origin,
                        arg_texts(metrics->names, metrics->count), arg_doubles(metrics->values, metrics->count)),
                   err);
}

enum rc db_checkpoint_score_names(struct sql *sql, int64_t pk, struct strings *out, struct err *err)
{
    return sql_texts(sql, "SELECT name FROM checkpoint_metrics WHERE checkpoint_pk = $1 AND origin = $2",
                     ARGS(pk, ORIGIN_SCORE), out, err);
}

enum rc db_checkpoint_end_leases(struct sql *sql, int64_t pk, const struct metrics *scored, struct err *err)
{
    return sql_run(sql, "DELETE FROM leases WHERE checkpoint_pk = $1 AND metric = ANY ($2::text[])",
                   ARGS(pk, arg_texts(scored->names, scored->count)), err);
}
