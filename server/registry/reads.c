#include "server/registry/reads.h"

#include "common/log.h"
#include "common/random.h"
#include "server/db/checkpoint_writes.h"
#include "server/db/downloads.h"
#include "server/registry/checkpoints.h"

struct pin {
    struct db *db;
    int64_t id;
};

void checkpoint_note_read(struct call *call, const struct checkpoint *checkpoint)
{
    AUTO_ERR struct err err = { 0 };
    if (!checkpoint->read_lately && db_checkpoint_note_read(&call->sql, checkpoint->pk, &err))
        log_warn("could not note a read of checkpoint %s: %s", checkpoint->id, err.message);
}

static void unpin(void *context)
{
    const struct pin *pin = context;
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct sql sql = db_sql(pin->db, arena);
    if (db_download_end(&sql, pin->id, &err))
        log_warn("could not note the end of a download: %s", err.message);
}

void checkpoint_pin(struct call *call, const struct checkpoint *checkpoint)
{
    AUTO_ERR struct err err = { 0 };
    struct pin *pin = ARENA_NEW(call->sql.arena, struct pin, 1);
    *pin = (struct pin){ call->registry->db, random_id() };
    int64_t lease = 0;
    if (blobs_lease_id(call->registry->blobs, &lease, &err) ||
        db_download_begin(&call->sql, pin->id, checkpoint->pk, lease, &err))
        log_warn("could not note a download of checkpoint %s: %s", checkpoint->id, err.message);
    else
        arena_defer(call->sql.arena, unpin, pin);
}

enum rc checkpoint_open_file(struct call *call, const struct checkpoint *checkpoint, const struct file *file,
                             struct source **out, struct err *err)
{
    if (file_check_whole(file, err))
        return err->code;
    if (blobs_may_reopen(call->registry->blobs, file->size))
        checkpoint_pin(call, checkpoint);
    return blobs_open(call->registry->blobs, file->blob_id, out, err);
}
