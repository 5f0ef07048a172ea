#include "server/db/shrink.h"

#include "server/db/connection.h"
#include "server/db/query.h"

/* A rewrite keeps readers out of its table, so only one that takes a few seconds is done. */
#define MOST_REWRITTEN_BYTES (256 * MIB)

#define LARGE_TABLES " FROM pg_stat_user_tables WHERE pg_total_relation_size(relid) > 1048576"

enum rc db_shrink_deletions(struct sql *sql, int64_t *out, struct err *err)
{
    return sql_int(sql, "SELECT sum(n_tup_del)::int8" LARGE_TABLES, NO_ARGS, out, err);
}

/* By the statistics of the last ANALYZE, with 2 KiB for each piece of a long value, and as much again for indexes. */
static const char worth_rewriting_sql[] =
    "SELECT live * 2 < pg_table_size(c.oid) AND live + 2 * in_rows < $2::int8"
    " FROM pg_class c LEFT JOIN pg_class t ON t.oid = c.reltoastrelid,"
    " LATERAL (SELECT greatest(c.reltuples, 0) * (32 + coalesce(sum(avg_width), 0)) AS in_rows FROM pg_stats"
    "          WHERE schemaname = c.relnamespace::regnamespace::text AND tablename = c.relname) r,"
    " LATERAL (SELECT in_rows + 2048 * greatest(t.reltuples, 0) AS live) l WHERE c.oid = $1::text::regclass";

enum rc db_shrink_tables(struct sql *sql, uint64_t room_bytes, struct err *err)
{
    struct strings tables;
    if (sql_texts(sql, "SELECT relid::regclass::text" LARGE_TABLES, NO_ARGS, &tables, err))
        return err->code;
    /* The new copy is also written to the WAL. A rewrite must not wait for its lock: readers would queue behind it. */
    uint64_t most_bytes = min_u64(room_bytes / 2, MOST_REWRITTEN_BYTES);
    for (size_t i = 0; i < tables.count; i++) {
        bool is_worth_it = false;
        const char *vacuum = arena_printf(sql->arena, "VACUUM (ANALYZE, SKIP_LOCKED) %s", tables.items[i]);
        const char *rewrite = arena_printf(sql->arena, "VACUUM (FULL, SKIP_LOCKED) %s", tables.items[i]);
        if (sql_run_once(sql, vacuum, NO_ARGS, err) ||
            sql_bool(sql, worth_rewriting_sql, ARGS(tables.items[i], most_bytes), &is_worth_it, err) ||
            (is_worth_it && sql_run_once(sql, rewrite, NO_ARGS, err)))
            return err->code;
    }
    return RC_OK;
}

enum rc db_shrink_wal(struct sql *sql, struct err *err)
{
    bool is_over = false;
    if (sql_bool(sql, "SELECT sum(size) > pg_size_bytes(current_setting('max_wal_size')) FROM pg_ls_waldir()", NO_ARGS,
                 &is_over, err))
        return err->code;
    return is_over ? sql_run_once(sql, "CHECKPOINT", NO_ARGS, err) : RC_OK;
}

enum rc db_shrink_release_wal(struct sql *sql, int64_t *checkpoint_seen, struct err *err)
{
    int64_t checkpoint = 0;
    if (sql_int(sql, "SELECT (redo_lsn - '0/0')::int8 FROM pg_control_checkpoint()", NO_ARGS, &checkpoint, err))
        return err->code;
    if (checkpoint != *checkpoint_seen)
        pool_retire(sql->db);
    *checkpoint_seen = checkpoint;
    return RC_OK;
}
