#include "server/recovery/objects.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/files.h"
#include "common/log.h"

#define PIECE_BYTES MIB
#define SMALL_OBJECT_BYTES (64 * KIB)

enum {
    THREADS = 4,
    PROGRESS_MS = 10000,
    SPOOL_FOLDER_MODE = 0700,
    SPOOL_FILE_MODE = 0640,
};

/* Listing */

struct collector {
    struct arena *arena;
    struct listing listing;
};

static enum rc collect(void *context, const struct store_entry *entry, struct err *err)
{
    (void)err;
    struct collector *collector = context;
    struct listing *listing = &collector->listing;
    if (store_key_is_valid(entry->key)) {
        listing->items = arena_grow(collector->arena, listing->items, listing->count, sizeof *entry);
        listing->items[listing->count] = *entry;
        listing->items[listing->count++].key = arena_strdup(collector->arena, entry->key);
    }
    return RC_OK;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct store_entry *)a)->key, ((const struct store_entry *)b)->key);
}

enum rc listing_take(struct store *store, struct arena *arena, const char *prefix, struct listing *out, struct err *err)
{
    struct collector collector = { .arena = arena };
    if (store_list(store, prefix, collect, &collector, err))
        return err->code;
    *out = collector.listing;
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, compare_entries);
    return RC_OK;
}

const struct store_entry *listing_find(const struct listing *listing, const char *key)
{
    struct store_entry wanted = { .key = key };
    return listing->count ? bsearch(&wanted, listing->items, listing->count, sizeof wanted, compare_entries) : NULL;
}

static int compare_with_blob(const void *key, const void *blob)
{
    return strcmp(key, ((const struct inventory_blob *)blob)->key);
}

enum rc objects_prune(struct store *store, const struct inventory *inventory, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct listing present;
    if (listing_take(store, arena, BLOB_KEY_PREFIX, &present, err))
        return err->code;
    for (size_t i = 0; i < present.count; i++) {
        const char *key = present.items[i].key;
        if (!bsearch(key, inventory->items, inventory->count, sizeof *inventory->items, compare_with_blob) &&
            store_remove(store, key, err))
            return err->code;
    }
    return RC_OK;
}

enum rc object_text(struct store *store, struct arena *arena, const char *key, const char **out, struct err *err)
{
    AUTO_BUF struct buf text = { 0 };
    enum rc rc = store_get(store, key, SMALL_OBJECT_BYTES, &text, err);
    if (rc != RC_OK && rc != RC_NOT_FOUND)
        return rc;
    err_clear(err);
    *out = rc == RC_OK ? arena_strdup(arena, buf_text(&text)) : NULL;
    return RC_OK;
}

/* Many at once */

struct progress {
    size_t count;
    parallel_fn *work;
    void *context;
    _Atomic int64_t report_at_ms;
};

static enum rc work_and_report(void *context, size_t index, struct err *err)
{
    struct progress *progress = context;
    enum rc rc = progress->work(progress->context, index, err);
    int64_t due_ms = progress->report_at_ms;
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms >= due_ms && atomic_compare_exchange_strong(&progress->report_at_ms, &due_ms, now_ms + PROGRESS_MS))
        log_info("at object %zu of %zu", index + 1, progress->count);
    return rc;
}

enum rc objects_each(size_t count, parallel_fn *work, void *context, struct err *err)
{
    struct progress progress = { count, work, context, clock_monotonic_ms() + PROGRESS_MS };
    return parallel_for(count, THREADS, work_and_report, &progress, err);
}

/* Copying */

struct copying {
    const struct copy_plan *plan;
    struct listing present;
    atomic_size_t copied;
    _Atomic uint64_t copied_bytes;
    atomic_size_t found;
    atomic_size_t bad;
};

static void writer_cleanup(struct store_writer **writer)
{
    store_writer_free(*writer);
}

static void hash_cleanup(struct sha256 **hash)
{
    sha256_free(*hash);
}

/* `spool` is -1 where `path` is the object itself. */
static enum rc pass_through(const struct copy_plan *plan, const struct inventory_blob *blob, const char *path,
                            int spool, struct err *err)
{
    AUTO_SOURCE struct source *source = NULL;
    __attribute__((cleanup(writer_cleanup))) struct store_writer *writer = NULL;
    __attribute__((cleanup(hash_cleanup))) struct sha256 *hash = sha256_new();
    AUTO_FREE char *piece = xmalloc(PIECE_BYTES);
    if (store_open(plan->from, blob->key, blob->size, STORE_READ_CACHED, &source, err) ||
        store_begin(plan->to, blob->key, path, blob->size, &writer, err))
        return err->code;
    for (uint64_t offset = 0; offset < blob->size; offset += PIECE_BYTES) {
        size_t length = min_u64(PIECE_BYTES, blob->size - offset);
        if (source_read(source, offset, piece, length, err) ||
            (spool >= 0 && file_write_all(spool, piece, length, err)) || store_advance(writer, offset + length, err))
            return err->code;
        sha256_update(hash, piece, length);
    }
    struct digest digest = sha256_finish(hash);
    if (!digest_equal(&digest, &blob->digest))
        return err_set(err, RC_DAMAGED_BLOB, "the bytes of %s in %s have changed", blob->key,
                       store_address(plan->from));
    return failpoint("copy.before_commit", err) ? err->code : store_commit(writer, blob->size, err);
}

static enum rc copy_blob(const struct copy_plan *plan, const struct inventory_blob *blob, size_t index, struct err *err)
{
    /* An earlier copy may have been cut short, or left something of another size. */
    if (store_abandon(plan->to, blob->key, err))
        return err->code;
    if (!plan->spool_dir) {
        AUTO_FREE char *path = xasprintf("%s/%s", store_address(plan->from), blob->key);
        return pass_through(plan, blob, path, -1, err);
    }
    AUTO_FREE char *path = xasprintf("%s/%zu", plan->spool_dir, index);
    AUTO_FD int spool = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, SPOOL_FILE_MODE);
    if (spool < 0)
        return err_errno(err, "create %s", path);
    enum rc rc = pass_through(plan, blob, path, spool, err);
    unlink(path);
    return rc;
}

static enum rc copy_if_lacking(void *context, size_t index, struct err *err)
{
    struct copying *copying = context;
    const struct copy_plan *plan = copying->plan;
    const struct inventory_blob *blob = &plan->inventory->items[index];
    const struct store_entry *present = listing_find(&copying->present, blob->key);
    if (present && present->size == blob->size) {
        copying->found++;
        return RC_OK;
    }
    enum rc rc = copy_blob(plan, blob, index, err);
    if (rc == RC_OK) {
        copying->copied++;
        copying->copied_bytes += blob->size;
    } else if (rc != RC_NOT_FOUND && rc != RC_DAMAGED_BLOB) {
        return rc;
    } else if (!blob->damaged && !(rc == RC_NOT_FOUND && plan->may_vanish)) {
        fprintf(plan->out, "not copied: sha256 %s: %s\n", DIGEST_HEX(&blob->digest), err->message);
        copying->bad++;
    }
    return RC_OK;
}

enum rc objects_copy(const struct copy_plan *plan, size_t *out_bad_count, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct copying copying = { .plan = plan };
    const char *spool_dir = plan->spool_dir;
    if (listing_take(plan->to, arena, BLOB_KEY_PREFIX, &copying.present, err) ||
        (spool_dir && (dir_remove_tree(spool_dir, err) || dir_make(spool_dir, SPOOL_FOLDER_MODE, err))) ||
        objects_each(plan->inventory->count, copy_if_lacking, &copying, err) ||
        (spool_dir && dir_remove_tree(spool_dir, err)))
        return err->code;
    char size[NUMBER_TEXT_SIZE];
    fprintf(plan->out, "Copied %zu blob%s (%s) to %s, which had %zu already.\n", (size_t)copying.copied,
            plural(copying.copied), format_size(copying.copied_bytes, size), store_address(plan->to),
            (size_t)copying.found);
    *out_bad_count = copying.bad;
    return RC_OK;
}
