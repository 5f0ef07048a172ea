#include "server/registry/slim_files.h"

#include <stdlib.h>

#include "common/failpoint.h"
#include "server/blobs/reader.h"
#include "server/layouts/layouts.h"

#define PIECE_BYTES (256 * KIB)

struct writing {
    struct call *call;
    struct ingest_spec spec;
    struct verification verification;
    struct ingest *ingest;
    struct blob blob;
};

static enum rc copy_bytes(struct writing *writing, struct source *source, struct err *err)
{
    AUTO_FREE void *piece = xmalloc(PIECE_BYTES);
    for (uint64_t at = 0; at < source->size; at += PIECE_BYTES) {
        size_t length = min_u64(source->size - at, PIECE_BYTES);
        if (source_read(source, at, piece, length, err) || ingest_write(writing->ingest, piece, length, err) ||
            writing->verification.on_read(writing->verification.context, length, err))
            return err->code;
    }
    return RC_OK;
}

static enum rc hold_work(struct sql *sql, void *context, struct err *err)
{
    struct writing *writing = context;
    bool is_new = false;
    return ingest_hold(writing->ingest, sql, &writing->blob, &is_new, err);
}

/* The digest is of the bytes as they came out of the old files, so reading back compares the store's copy with those.
 */
static enum rc store_file(struct writing *writing, const struct new_file *file, struct err *err)
{
    struct blob *blob = &writing->blob;
    if (copy_bytes(writing, file->source, err) || failpoint("slim.after_write", err) ||
        ingest_seal(writing->ingest, blob, err) ||
        layouts_judge_file(&(struct layout_file){ file->path, blob->size, blob->report }, err) ||
        db_transact(&writing->call->sql, hold_work, writing, err) || failpoint("slim.after_store", err))
        return err->code;
    return reader_verify(writing->call->registry->blobs, blob->id, &writing->verification, err);
}

static void free_hold(void *hold)
{
    blob_hold_free(hold);
}

enum rc slim_files_store(struct call *call, const char *project, const struct slim_plan *plan,
                         slim_progress_fn *progress, void *context, struct staged_files *out, struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct writing writing = {
        .call = call,
        .spec = { .owner = project_owner(arena, &(struct project){ .name = project }), .inspect = true },
        .verification = { .on_read = progress, .context = context },
    };
    *out = (struct staged_files){ ARENA_NEW(arena, struct staged_file, plan->new_count), plan->new_count };
    if (blob_hold_new(call->registry->blobs, &writing.spec.hold, err))
        return err->code;
    arena_defer(arena, free_hold, writing.spec.hold);
    for (size_t i = 0; i < plan->new_count; i++) {
        const struct new_file *file = &plan->new_files[i];
        writing.spec.size = file->source->size;
        if (ingest_begin(call->registry->blobs, &writing.spec, &writing.ingest, err))
            return err->code;
        enum rc rc = store_file(&writing, file, err);
        ingest_free(writing.ingest);
        if (rc != RC_OK)
            return rc;
        const struct blob *blob = &writing.blob;
        out->items[i] = (struct staged_file){
            .file = { .path = file->path,
                      .blob_id = blob->id,
                      .digest = blob->digest,
                      .size = blob->size,
                      .checked = true },
            .held = true,
        };
    }
    return RC_OK;
}
