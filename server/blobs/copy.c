#include "server/blobs/copy.h"

#include <stdlib.h>
#include <string.h>

#include "common/failpoint.h"
#include "common/log.h"
#include "server/blobs/block_sums.h"
#include "server/blobs/hasher.h"
#include "server/db/keys.h"
#include "server/formats/formats.h"

struct copy {
    struct blobs *blobs;
    const struct leased_key *key;
    struct hasher *hasher;
    XXH3_state_t *block;
    struct format_scan *scan; /* NULL: not to be inspected */
    uint64_t size;
    struct buf sums; /* from the start of `page` on */
    int64_t page;
    struct digest digest;
    struct buf report;
    bool offered;
};

struct copy *copy_new(struct blobs *blobs, const struct leased_key *key, bool inspect)
{
    struct copy *copy = xcalloc(1, sizeof *copy);
    copy->blobs = blobs;
    copy->key = key;
    copy->hasher = hasher_new();
    copy->block = block_sums_new();
    copy->scan = inspect ? format_scan_new() : NULL;
    return copy;
}

static enum rc store_full_pages(struct copy *copy, struct err *err)
{
    while (copy->sums.length > PAGE_BYTES) {
        AUTO_ARENA struct arena *arena = arena_new();
        struct sql sql = blobs_sql(copy->blobs, arena);
        struct sums_page page = { .number = copy->page, .bytes = copy->sums.data, .size = PAGE_BYTES };
        if (db_key_add_sums(&sql, copy->key->text, &page, err))
            return err->code;
        size_t rest = copy->sums.length - PAGE_BYTES;
        memmove(copy->sums.data, copy->sums.data + PAGE_BYTES, rest);
        buf_truncate(&copy->sums, rest);
        copy->page++;
    }
    return RC_OK;
}

static void end_block(struct copy *copy)
{
    uint8_t sum[SUM_BYTES];
    block_sums_finish(copy->block, sum);
    buf_add(&copy->sums, sum, sizeof sum);
    if (copy->sums.length % PAGE_BYTES != SUM_BYTES || copy->sums.length < PAGE_BYTES)
        return;
    /* A database that is restarting must not cost a long upload. */
    AUTO_ERR struct err err = { 0 };
    if (store_full_pages(copy, &err))
        log_debug("block checksums wait in memory: %s", err.message);
}

void copy_update(struct copy *copy, const void *bytes, size_t length)
{
    hasher_update(copy->hasher, bytes, length);
    for (size_t done = 0; done < length;) {
        size_t piece = min_u64(length - done, BLOCK_BYTES - copy->size % BLOCK_BYTES);
        block_sums_update(copy->block, (const char *)bytes + done, piece);
        done += piece;
        copy->size += piece;
        if (copy->size % BLOCK_BYTES == 0)
            end_block(copy);
    }
    if (copy->scan)
        format_scan_update(copy->scan, bytes, length);
}

enum rc copy_read(struct copy *copy, struct source *bytes, struct err *err)
{
    AUTO_FREE void *buffer = xmalloc(BLOCK_BYTES);
    while (copy->size < bytes->size) {
        size_t length = min_u64(BLOCK_BYTES, bytes->size - copy->size);
        if (failpoint("copy.before_read", err))
            return err->code;
        if (copy->blobs->interrupted)
            return err_set(err, RC_BUSY, "the server is stopping");
        if (source_read(bytes, copy->size, buffer, length, err))
            return err->code;
        copy_update(copy, buffer, length);
    }
    return RC_OK;
}

void copy_finish(struct copy *copy, struct blob *out)
{
    if (copy->size % BLOCK_BYTES != 0)
        end_block(copy);
    copy->digest = hasher_finish(copy->hasher);
    *out = (struct blob){ .digest = copy->digest, .size = copy->size };
}

enum rc copy_inspect(struct copy *copy, struct source *bytes, struct blob *out, struct err *err)
{
    if (store_full_pages(copy, err))
        return err->code;
    if (!copy->scan)
        return RC_OK;
    AUTO_JSON json_t *report = NULL;
    if (formats_inspect(bytes, copy->scan, &report, err))
        return err->code;
    json_write(&copy->report, report, 0);
    out->report = copy->report.data;
    return RC_OK;
}

static enum rc take_key(struct copy *copy, struct sql *sql, struct err *err)
{
    struct sums_page last = { .number = copy->page, .bytes = buf_text(&copy->sums), .size = copy->sums.length };
    bool taken = false;
    bool offered_before = copy->offered;
    copy->offered = true;
    if (db_key_publish(sql, copy->key->text, &last, &taken, err))
        return err->code;
    if (taken) {
        copy->blobs->published = true;
        return RC_OK;
    }
    /* No transaction can have this key, so its writer removes the object, which GC may have missed. */
    copy->offered = offered_before;
    lease_lost(copy->blobs->lease, copy->key->lease_id);
    err_set(err, RC_BUSY, "this server was out of touch with the database for too long during the upload");
    return err_hint(err, "Send the same request again.");
}

enum rc copy_publish(struct copy *copy, struct sql *sql, struct blob *out, struct err *err)
{
    const char *key = copy->key->text;
    struct blob_row ours = {
        .digest = copy->digest, .size = copy->size, .key = key, .format = BLOB_FORMAT, .report = copy->report.data
    };
    struct blob_row row;
    bool inserted = false;
    if (db_blob_upsert(sql, &ours, &row, &inserted, err))
        return err->code;
    bool heals = row.damaged && !text_equal(row.key, key);
    if ((inserted || heals) && take_key(copy, sql, err))
        return err->code;
    if (heals && db_blob_heal(sql, &row, key, BLOB_FORMAT, err))
        return err->code;
    *out = (struct blob){
        .id = row.id, .digest = row.digest, .size = row.size, .report = arena_strdup(sql->arena, row.report)
    };
    return RC_OK;
}

bool copy_offered(const struct copy *copy)
{
    return copy->offered;
}

void copy_free(struct copy *copy)
{
    if (!copy)
        return;
    hasher_free(copy->hasher);
    XXH3_freeState(copy->block);
    if (copy->scan)
        format_scan_free(copy->scan);
    buf_free(&copy->sums);
    buf_free(&copy->report);
    free(copy);
}
