#include "server/blobs/blobs.h"

#include "common/parallel.h"
#include "server/blobs/reader.h"
#include "server/blobs/spool.h"
#include "server/db/blobs.h"
#include "server/formats/formats.h"

#define PROBING_THREADS 8

enum effect {
    LOOK_UP,
    RESERVE,
    LOCK,
};

static enum rc find(struct sql *sql, enum effect effect, const char *owner, const struct digest *digests, size_t count,
                    struct blob *out, struct err *err)
{
    struct blob_row *rows = ARENA_NEW(sql->arena, struct blob_row, count);
    if (effect == LOOK_UP ? db_blobs_lookup(sql, owner, digests, count, rows, err)
                          : db_blobs_touch(sql, owner, digests, count, effect == RESERVE, rows, err))
        return err->code;
    for (size_t i = 0; i < count; i++)
        out[i] =
            (struct blob){ .id = rows[i].id, .digest = digests[i], .size = rows[i].size, .report = rows[i].report };
    return RC_OK;
}

enum rc blobs_lookup(struct sql *sql, const char *owner, const struct digest *digests, size_t count, struct blob *out,
                     struct err *err)
{
    return find(sql, LOOK_UP, owner, digests, count, out, err);
}

enum rc blobs_reserve(struct sql *sql, const char *owner, const struct digest *digests, size_t count, struct blob *out,
                      struct err *err)
{
    return find(sql, RESERVE, owner, digests, count, out, err);
}

enum rc blobs_lock(struct sql *sql, const char *owner, const struct digest *digests, size_t count, struct blob *out,
                   struct err *err)
{
    return find(sql, LOCK, owner, digests, count, out, err);
}

enum rc blobs_owns(struct sql *sql, const char *owner, const struct digest *digest, bool *out, struct err *err)
{
    return db_blob_is_owned(sql, owner, digest, out, err);
}

enum rc blobs_grant(struct sql *sql, const char *owner, const int64_t *ids, size_t count, struct err *err)
{
    return db_blobs_add_owner(sql, owner, ids, count, false, err);
}

struct probing {
    struct blobs *blobs;
    struct blob *items;
};

static enum rc probe_one(void *context, size_t index, struct err *err)
{
    const struct probing *probing = context;
    struct blob *blob = &probing->items[index];
    enum rc rc = blob->id ? reader_sample(probing->blobs, blob->id, err) : RC_OK;
    if (rc != RC_DAMAGED_BLOB && rc != RC_NO_FILE)
        return rc;
    err_clear(err);
    blob->id = 0;
    return RC_OK;
}

enum rc blobs_probe(struct blobs *blobs, struct blob *items, size_t count, struct err *err)
{
    return parallel_for(count, PROBING_THREADS, probe_one, &(struct probing){ blobs, items }, err);
}

enum rc blobs_ensure_report(struct blobs *blobs, struct arena *arena, struct blob *blob, struct err *err)
{
    struct sql sql = blobs_sql(blobs, arena);
    if (!blob->report && db_blob_report(&sql, blob->id, &blob->report, err))
        return err->code;
    if (blob->report && !formats_report_is_stale(blob->report, blob->size))
        return RC_OK;
    AUTO_SOURCE struct source *bytes = NULL;
    AUTO_JSON json_t *report = NULL;
    if (blobs_open(blobs, blob->id, &bytes, err) || formats_inspect(bytes, NULL, &report, err))
        return err->code;
    const char *text = json_text(arena, report);
    if (db_blob_set_report(&sql, blob->id, text, err))
        return err->code;
    blob->report = text;
    return RC_OK;
}

enum rc blobs_read_structure(struct blobs *blobs, struct arena *arena, int64_t id, const char **out_report,
                             struct err *err)
{
    AUTO_SOURCE struct source *bytes = NULL;
    AUTO_JSON json_t *report = NULL;
    if (blobs_open(blobs, id, &bytes, err) || formats_inspect_sparse(bytes, &report, err))
        return err->code;
    *out_report = json_text(arena, report);
    return RC_OK;
}

uint64_t blobs_partial_offset(struct blobs *blobs, const char *owner, const struct digest *digest)
{
    return spool_partial_size(blobs->spool, owner, digest);
}

enum rc blobs_usage(struct sql *sql, const char *owner, uint64_t *out_bytes, struct err *err)
{
    int64_t bytes = 0;
    if (db_blobs_usage(sql, owner, &bytes, err))
        return err->code;
    *out_bytes = (uint64_t)bytes;
    return RC_OK;
}
