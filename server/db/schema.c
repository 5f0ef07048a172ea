/* Applies migrations/NNNN_name.sql, all in one transaction, so a crash leaves the schema as it was. */
#include <stdlib.h>

#include "common/assets.h"
#include "common/failpoint.h"
#include "common/log.h"
#include "server/db/connection.h"
#include "server/db/query.h"

extern const struct asset migration_assets[];

/* The lock's key is "ckptd" in ASCII. Another server's migration may take any time, and so may ours. */
static const char BEGIN_MIGRATING[] =
    "SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(427004294244)";

static const char CREATE_LEDGER[] = "CREATE TABLE schema_migrations (version int4 PRIMARY KEY, name text NOT NULL,"
                                    " sha256 bytea NOT NULL, applied_at timestamptz NOT NULL DEFAULT now())";

static int64_t version_of(const struct asset *migration)
{
    return strtoll(migration->name, NULL, 10);
}

static const struct asset *find_migration(int64_t version)
{
    for (const struct asset *migration = migration_assets; migration->name; migration++)
        if (version_of(migration) == version)
            return migration;
    return NULL;
}

/* Reads the catalog itself: to_regclass() could answer from a cache that predates the lock. */
static enum rc ledger_exists(struct sql *sql, int64_t *out, struct err *err)
{
    return sql_int(sql,
                   "SELECT count(*) FROM pg_tables"
                   " WHERE tablename = 'schema_migrations' AND schemaname = ANY (current_schemas(false))",
                   NO_ARGS, out, err);
}

/* Lists the names, in this release, of the migrations that the database already has. */
static enum rc read_ledger(struct sql *sql, struct strings *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql, "SELECT version, name, sha256 FROM schema_migrations ORDER BY version DESC", NO_ARGS, &rows,
                  err))
        return err->code;
    while (rows_next(&rows)) {
        const struct asset *migration = find_migration(row_int(&rows));
        const char *name = row_text(&rows);
        struct digest applied = row_digest(&rows);
        if (!migration) {
            err_set(err, RC_CONFLICT, "a later release of ckptd has migrated this database: %s does not know %s",
                    ckptd_version, name);
            return err_hint(err, "Run that release or a newer one, or restore the backup taken before the upgrade.");
        }
        struct digest built_in = digest_of(migration->data, migration->size);
        if (!digest_equal(&applied, &built_in)) {
            err_set(err, RC_CONFLICT, "migration %s differs from the one that was applied to this database", name);
            return err_hint(err, "Run a build with the original file, and put schema changes in a new migration.");
        }
        strings_add(sql->arena, out, migration->name);
    }
    return RC_OK;
}

static enum rc apply(struct sql *sql, const struct asset *migration, struct err *err)
{
    struct digest digest = digest_of(migration->data, migration->size);
    if (connection_script(sql->connection, migration->data, NULL, err) ||
        sql_run(sql, "INSERT INTO schema_migrations (version, name, sha256) VALUES ($1, $2, $3)",
                ARGS(version_of(migration), migration->name, &digest), err))
        return err_prefix(err, "migration %s", migration->name);
    return failpoint("migrate.before_commit", err);
}

static enum rc migrate(struct sql *sql, void *context, struct err *err)
{
    size_t *applied_count = context;
    int64_t has_ledger = 0;
    struct strings present = { 0 };
    if (connection_script(sql->connection, BEGIN_MIGRATING, NULL, err) || ledger_exists(sql, &has_ledger, err) ||
        (has_ledger ? read_ledger(sql, &present, err) : connection_script(sql->connection, CREATE_LEDGER, NULL, err)))
        return err->code;

    *applied_count = 0;
    for (const struct asset *migration = migration_assets; migration->name; migration++) {
        if (strings_contain(&present, migration->name))
            continue;
        if (apply(sql, migration, err))
            return err->code;
        ++*applied_count;
    }
    return RC_OK;
}

enum rc db_migrate(struct db *db, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(db, arena);
    size_t applied_count = 0;
    if (db_transact(&sql, migrate, &applied_count, err))
        return err->code;
    if (applied_count)
        log_info("applied %zu database migrations", applied_count);
    return RC_OK;
}

enum rc db_is_empty(struct db *db, bool *out, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(db, arena);
    int64_t has_ledger = 0;
    if (ledger_exists(&sql, &has_ledger, err))
        return err->code;
    *out = !has_ledger;
    return RC_OK;
}
