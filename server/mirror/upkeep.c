/* What the cache holds, how it is used, and what leaves it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/stats.h"
#include "server/blobs/gc.h"
#include "server/mirror/fill.h"

STAT_COUNTER(hits, "ckptd_mirror_hits_total", "Downloads of mirrored files that were cached.");
STAT_COUNTER(misses, "ckptd_mirror_misses_total", "Downloads of mirrored files that started or joined a fill.");
STAT_COUNTER(served, "ckptd_mirror_served_bytes_total", "Bytes of mirrored files sent to clients.");
STAT_COUNTER(fetched, "ckptd_mirror_fetched_bytes_total", "Bytes of mirrored files received from upstream.");
STAT_COUNTER(evicted, "ckptd_mirror_evicted_files_total", "Mirrored files removed to stay within the cache size.");

/* `mirror->usage` maps "REPO_ID ETAG" to an array of these. */
enum {
    USE_TIME,
    USE_HITS,
    USE_MISSES,
    USE_SERVED,
    USE_FETCHED,
    USE_COLUMNS
};

static int64_t use_get(const json_t *use, size_t column)
{
    return json_integer_value(json_array_get(use, column));
}

void usage_add(struct mirror *mirror, int64_t repo_id, const char *etag, struct mirror_counters counters)
{
    stat_add(&hits, counters.hits);
    stat_add(&misses, counters.misses);
    stat_add(&served, counters.bytes_served);
    stat_add(&fetched, counters.bytes_fetched);

    const int64_t amounts[USE_COLUMNS] = { 0, counters.hits, counters.misses, counters.bytes_served,
                                           counters.bytes_fetched };
    char key[NUMBER_TEXT_SIZE + DIGEST_HEX_SIZE];
    (void)snprintf(key, sizeof key, "%" PRId64 " %s", repo_id, etag);
    pthread_mutex_lock(&mirror->lock);
    if (!json_object_get(mirror->usage, key))
        json_object_set_new(mirror->usage, key, json_pack("[iiiii]", 0, 0, 0, 0, 0));
    json_t *use = json_object_get(mirror->usage, key);
    json_integer_set(json_array_get(use, USE_TIME), clock_monotonic_ms());
    for (size_t column = USE_HITS; column < USE_COLUMNS; column++)
        json_integer_set(json_array_get(use, column), use_get(use, column) + amounts[column]);
    pthread_mutex_unlock(&mirror->lock);
}

static enum rc write_usage_tx(struct sql *sql, void *context, struct err *err)
{
    json_t *usage = context;
    struct mirror_use *uses = ARENA_NEW(sql->arena, struct mirror_use, json_object_size(usage));
    size_t count = 0;
    const char *key;
    json_t *use;
    json_object_foreach (usage, key, use) {
        uses[count++] = (struct mirror_use){
            .repo_id = strtoll(key, NULL, 10),
            .etag = strchr(key, ' ') + 1,
            .age_ms = clock_monotonic_ms() - use_get(use, USE_TIME),
            .counters = { use_get(use, USE_HITS), use_get(use, USE_MISSES), use_get(use, USE_SERVED),
                          use_get(use, USE_FETCHED) },
        };
    }
    return db_mirror_add_uses(sql, uses, count, err);
}

enum rc mirror_flush_usage(struct mirror *mirror, struct sql *sql, struct err *err)
{
    /* One flush at a time, so that whoever has flushed reads counters that include everything before. */
    pthread_mutex_lock(&mirror->flush_lock);
    pthread_mutex_lock(&mirror->lock);
    AUTO_JSON json_t *usage = mirror->usage;
    mirror->usage = json_object();
    pthread_mutex_unlock(&mirror->lock);
    enum rc rc = json_object_size(usage) > 0 ? db_transact(sql, write_usage_tx, usage, err) : RC_OK;
    pthread_mutex_unlock(&mirror->flush_lock);
    return rc;
}

/* Without a size the operator has asked for an archive, not a cache: then nothing goes, even when the disk is full. */
static enum rc evict(struct mirror *mirror, struct sql *sql, struct mirror_trim trim, int64_t *out_files,
                     struct err *err)
{
    trim.limit_bytes = mirror->config.cache_bytes;
    if (trim.limit_bytes == 0)
        return RC_OK;
    if (mirror_flush_usage(mirror, sql, err) || db_mirror_evict(sql, &trim, out_files, err))
        return err->code;
    stat_add(&evicted, trim.dry_run ? 0 : *out_files);
    return RC_OK;
}

enum rc cache_make_room(struct mirror *mirror, struct sql *sql, const char *spared_etag, struct err *err)
{
    int64_t files = 0;
    if (evict(mirror, sql, (struct mirror_trim){ .spared_etag = spared_etag }, &files, err))
        return err->code;
    if (files > 0)
        gc_request(mirror->blobs);
    return RC_OK;
}

enum rc mirror_sweep(void *mirror, struct sweep *sweep, struct err *err)
{
    int64_t files = 0;
    struct mirror_trim trim = { .short_bytes = sweep->short_bytes, .dry_run = sweep->dry_run };
    if (evict(mirror, &sweep->sql, trim, &files, err))
        return err->code;
    sweep_count(sweep, "mirror_files_evicted", files);
    return sweep->dry_run ? RC_OK : db_mirror_exposures_expire(&sweep->sql, err);
}

enum rc mirror_overview(struct mirror_call *call, const char *after, int64_t limit, struct mirror_overview *out,
                        struct err *err)
{
    *out = (struct mirror_overview){ 0 };
    fill_list(call->mirror, call->sql.arena, call->caller->gated, out);
    if (mirror_flush_usage(call->mirror, &call->sql, err) || db_mirror_totals(&call->sql, &out->totals, err))
        return err->code;
    return db_mirror_summaries(&call->sql, call->caller->gated, after, limit, &out->repos, &out->repo_count, err);
}

struct eviction {
    const struct mirror_repo *repo;
    bool force;
    struct mirror_summary *out;
};

static enum rc evict_tx(struct sql *sql, void *context, struct err *err)
{
    const struct eviction *eviction = context;
    if (db_mirror_repo_holdings(sql, eviction->repo->id, eviction->out, err))
        return err->code;
    if (eviction->out->pinned && !eviction->force) {
        err_set(err, RC_CONFLICT, "%s is pinned", eviction->repo->name);
        return err_hint(err, "Remove its pins first (GET /v1/mirror/pins lists them), or add ?force=1.");
    }
    return db_mirror_repo_delete(sql, eviction->repo->id, err);
}

enum rc mirror_evict_repo(struct mirror_call *call, bool force, struct mirror_summary *out, struct err *err)
{
    if (db_mirror_repo(&call->sql, call->name, 0, &call->repo, err))
        return err->code;
    *out = (struct mirror_summary){ .name = call->repo.name };
    if (call->repo.id == 0) {
        err_set(err, RC_NO_REPO, "the mirror holds nothing of '%.200s'", call->name);
        return err_hint(err, "GET /v1/mirror lists what it holds; a dataset is datasets/OWNER/NAME.");
    }
    if (db_transact(&call->sql, evict_tx, &(struct eviction){ &call->repo, force, out }, err))
        return err->code;
    gc_request(call->mirror->blobs);
    return RC_OK;
}
