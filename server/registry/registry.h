/* The rules of the registry. Nothing here knows HTTP.
 *
 * Every write below a run is one transaction that first locks the run's row (runs.h), so the rules of a run never
 * race each other, on any number of servers.
 *
 * A function that takes a project's name checks the caller's role in it, before it looks anything up. One that takes a
 * `struct project`, `run` or `checkpoint` relies on the check that loaded it. */
#pragma once

#include "common/caller.h"
#include "common/pace.h"
#include "server/blobs/blobs.h"
#include "server/model/registry.h"

struct call;
struct mirror;

struct registry {
    struct db *db;
    struct blobs *blobs;
    struct lines *writers;  /* one for each run, so that only its first writer holds a connection */
    struct lines *slimmers; /* one for each checkpoint that this server is slimming */
    struct pace slim_pace;
    struct diff_turns *diff_turns;
    uint64_t cast_lookahead_bytes;
    int64_t trash_ttl_ms;
    int64_t draft_ttl_ms;
    int64_t lost_after_ms;
    int64_t push_quiet_ms;
    uint64_t max_files;
    uint64_t max_path_bytes;
    bool require_digest;
    _Atomic bool heartbeat_found_no_space; /* since the watch last excused the jobs */

    /* Asked, inside the transaction, before a project is created; an error refuses it. May be NULL. */
    enum rc (*check_new_project)(struct sql *sql, const struct caller *caller, const char *name, struct err *err);
    /* The commit that a revision of a Hub repo stands for; NULL if the mirror cannot tell. May be NULL. */
    enum rc (*find_hub_commit)(struct mirror *mirror, struct call *call, const char *repo, const char *revision,
                               const char **out, struct err *err);
    struct mirror *mirror;
};

/* One request or job at work. Results live in `sql.arena`. */
struct call {
    struct registry *registry;
    struct sql sql;
    const struct caller *caller;
};

/* The name under which a project owns blobs. */
static inline const char *project_owner(struct arena *arena, const struct project *project)
{
    return arena_printf(arena, "project:%s", project->name);
}

static inline struct call registry_call(struct registry *registry, struct arena *arena, const struct caller *caller)
{
    return (struct call){ .registry = registry, .sql = db_sql(registry->db, arena), .caller = caller };
}
