#include "server/registry/tally.h"

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/log.h"
#include "server/db/tally.h"
#include "server/export/slim_plan.h"

enum {
    /* For a run that has no keep.full. */
    DEFAULT_FULL = 2,
    BATCH_FILES = 2000,
    /* A save takes two, since it pushes an older checkpoint out of the last few. */
    BATCHES_IN_A_REQUEST = 3,
    READING_TURN_MS = 20 * 1000,
};

/* Releases before 0.1.2 did not tell a weight from an optimizer's tensor, and those up to 0.1.3 only counted each. */
static bool says_too_little(const char *text)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const json_t *report = json_parse_stored(arena, text);
    const json_t *roles = json_object_get(report, "roles");
    if (!json_object_get(report, "tensors") || json_object_get(report, "role_bytes"))
        return false;
    return !roles || json_integer_value(json_object_get(roles, "optimizer")) > 0;
}

/* What is in a draft or in the trash is not divided. */
static enum rc divide(struct sql *sql, struct tallied *checkpoint, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql scratch = *sql;
    scratch.arena = arena;
    struct files files;
    if (db_tally_files(&scratch, checkpoint, &files, err))
        return err->code;
    checkpoint->files = ARENA_NEW(sql->arena, struct tallied_file, files.count);
    checkpoint->file_count = files.count;
    for (size_t i = 0; i < files.count; i++) {
        const struct file *file = &files.items[i];
        checkpoint->files[i] = (struct tallied_file){ .blob_id = file->blob_id, .size = (int64_t)file->size };
        if (file->report && says_too_little(file->report) &&
            db_tally_ask_reading(&scratch, (struct tally_reading){ checkpoint->owner, file->blob_id }, err))
            return err->code;
    }
    if (checkpoint->draft || checkpoint->hold != HOLD_IN_USE || !files.count)
        return RC_OK;

    struct division division = export_divide(arena, &files);
    for (size_t i = 0; i < files.count; i++) {
        const struct file_share *share = &division.shares[i];
        struct tallied_file *file = &checkpoint->files[i];
        file->weights = (int64_t)share->weights;
        file->optimizer = (int64_t)share->optimizer;
        if (!checkpoint->recent && !checkpoint->stays_whole && share->fate != FATE_STAYS)
            file->saving = share->fate == FATE_DROPPED ? file->size : file->optimizer;
    }
    return RC_OK;
}

struct counting {
    const struct usage_view *view;
    int64_t last_change; /* 0 if nothing was counted */
};

static enum rc count_batch(struct sql *sql, void *context, struct err *err)
{
    struct counting *counting = context;
    struct tally_batch batch = { 0 };
    bool locked = false;
    if (db_tally_lock(sql, &locked, err) ||
        (locked && db_tally_take(sql, counting->view, BATCH_FILES, DEFAULT_FULL, &batch, err)))
        return err->code;
    counting->last_change = batch.last_change;
    if (!batch.last_change)
        return RC_OK;
    for (size_t i = 0; i < batch.count; i++)
        if (batch.checkpoints[i].owner && divide(sql, &batch.checkpoints[i], err))
            return err->code;
    return db_tally_record(sql, &batch, err) ? err->code : failpoint("tally.before_commit", err);
}

enum rc tally_catch_up(struct call *call, const struct usage_view *view, struct err *err)
{
    struct counting counting = { .view = view };
    for (int i = 0; i < BATCHES_IN_A_REQUEST; i++) {
        bool is_near = false;
        if (db_tally_is_near(&call->sql, view, BATCH_FILES, &is_near, err) ||
            (is_near && db_transact(&call->sql, count_batch, &counting, err)))
            return err->code;
        if (!is_near || !counting.last_change)
            break;
    }
    return RC_OK;
}

/* A damaged file is counted by the report that it has. Any other failure leaves the reading for later. */
static enum rc read_next(struct registry *registry, bool *out_found, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err failure = { 0 };
    struct sql sql = db_sql(registry->db, arena);
    struct tally_reading reading;
    const char *report = NULL;
    if (db_tally_next_reading(&sql, &reading, err))
        return err->code;
    *out_found = reading.owner != NULL;
    if (!reading.owner)
        return RC_OK;
    enum rc rc = blobs_read_structure(registry->blobs, arena, reading.blob_id, &report, &failure);
    if (rc == RC_OK || rc == RC_DAMAGED_BLOB)
        return db_tally_finish_reading(&sql, reading, report, err);
    log_warn("a file could not be read to count its optimizer, and will be later: %s", failure.message);
    *out_found = false;
    return RC_OK;
}

enum rc tally_work(struct registry *registry, tally_pause_fn *must_pause, void *context, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(registry->db, arena);
    struct usage_view whole = { .everything = true };
    struct counting counting = { .view = &whole };
    int64_t newest = 0;
    if (db_tally_newest_change(&sql, &newest, err))
        return err->code;
    /* Later changes wait for the next turn, or a draft that grows would be counted without rest. */
    while (counting.last_change < newest && !must_pause(context)) {
        AUTO_ARENA struct arena *scratch = arena_new();
        struct sql batch_sql = db_sql(registry->db, scratch);
        if (db_transact(&batch_sql, count_batch, &counting, err))
            return err->code;
        if (!counting.last_change)
            break;
    }
    int64_t until_ms = clock_monotonic_ms() + READING_TURN_MS;
    for (bool found = true; found && clock_monotonic_ms() < until_ms && !must_pause(context);)
        if (read_next(registry, &found, err))
            return err->code;
    return RC_OK;
}
