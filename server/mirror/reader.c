/* One client's download of a mirrored file: from the store, or close behind a fill. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/files.h"
#include "server/mirror/fill.h"

enum {
    /* The end of a response waits for the verdict. Meanwhile a byte of it goes out now and then, which keeps the
     * client's read timeout away while a large file is sealed. */
    HELD_BACK_BYTES = 4096,
    TRICKLE_MS = 1500,
    /* A small file that arrives this fast is verified before the status goes out, so a failure is a proper error. */
    SMALL_FILE_BYTES = 8 << 20,
    SMALL_FILE_WAIT_MS = 200,
    LOOK_UP_MS = 500, /* how often a waiting download checks that its client is still there */
};

struct reading {
    struct source source;
    struct mirror *mirror;
    struct mirror_file order; /* borrows from the request */
    struct mirror_reader reader;
    bool may_read_gated;
    struct source *stored;
    struct fill *fill;
    struct fill_state state;
    bool exposed;
};

static void count(struct reading *reading, struct mirror_counters counters)
{
    usage_add(reading->mirror, reading->order.repo.id, reading->order.entry.etag, counters);
}

/* Damaged, or evicted since it was looked up. */
static bool is_lost(enum rc rc)
{
    return rc == RC_DAMAGED_BLOB || rc == RC_NO_FILE;
}

/* Updates `state` once the fill has spooled more than `bytes`, or a little time has passed. */
static enum rc look(struct reading *reading, uint64_t bytes, int64_t timeout_ms, struct err *err)
{
    struct fill_state *state = &reading->state;
    *state = fill_wait(reading->fill, bytes, timeout_ms);
    if (state->gated && !reading->may_read_gated)
        return policy_refuse_gated(reading->order.repo.name, err);
    if (state->done && state->result != RC_OK)
        return err_copy(err, &reading->fill->error);
    if (state->done && state->spool_fd < 0 && !reading->stored)
        return blobs_open(reading->mirror->blobs, state->blob_id, &reading->stored, err);
    if (!state->done && state->spooled_bytes <= bytes && !reading->reader.is_waiting(reading->reader.context))
        return err_set(err, RC_BUSY, "the download ended before its fill");
    return RC_OK;
}

static enum rc join_fill(struct reading *reading, struct err *err)
{
    if (fill_join(reading->mirror, &reading->order, reading->may_read_gated, &reading->fill, err))
        return err->code;
    reading->fill->clients++;
    int64_t joined_ms = clock_monotonic_ms();
    const struct fill_state *state = &reading->state;
    if (reading->source.size <= SMALL_FILE_BYTES && look(reading, UINT64_MAX, SMALL_FILE_WAIT_MS, err))
        return err->code;
    while (!state->done && state->spooled_bytes == 0) {
        if (look(reading, 0, LOOK_UP_MS, err))
            return err->code;
        if (!state->done && state->spooled_bytes == 0 &&
            clock_monotonic_ms() - joined_ms >= silence_limit_ms(reading->mirror)) {
            err_set(err, RC_UPSTREAM, "upstream has not begun to send %s", reading->order.entry.path);
            return err_hint(err, "Try again later; what is cached is still served.");
        }
    }
    return RC_OK;
}

bool mirror_is_filling(const struct source *source)
{
    const struct reading *reading = (const struct reading *)source;
    return !reading->stored && !reading->state.done;
}

enum rc mirror_await(struct source *source, uint64_t offset, uint64_t remaining, uint64_t *out_ready, struct err *err)
{
    struct reading *reading = (struct reading *)source;
    const struct fill_state *state = &reading->state;
    uint64_t free_bytes = remaining - min_u64(remaining, HELD_BACK_BYTES);
    int64_t since_ms = clock_monotonic_ms();
    uint64_t ready = 0;
    while (ready == 0) {
        if (!reading->stored && look(reading, free_bytes > 0 ? offset : UINT64_MAX, LOOK_UP_MS, err))
            return err->code;
        if (reading->stored || state->done) {
            *out_ready = remaining;
            return RC_OK;
        }
        uint64_t arrived = state->spooled_bytes - min_u64(state->spooled_bytes, offset);
        bool may_trickle =
            source->size > HELD_BACK_BYTES && remaining > 1 && clock_monotonic_ms() - since_ms >= TRICKLE_MS;
        ready = min_u64(arrived, max_u64(free_bytes, may_trickle));
    }
    if (!reading->exposed && fill_expose(reading->fill, err))
        return err->code;
    reading->exposed = true;
    *out_ready = ready;
    return RC_OK;
}

/* What the client has so far was verified, so it can go on from a new copy once that is. */
static enum rc fetch_again(struct reading *reading, struct err *err)
{
    source_free(TAKE(reading->stored));
    if (join_fill(reading, err))
        return err->code;
    while (!reading->state.done)
        if (look(reading, UINT64_MAX, LOOK_UP_MS, err))
            return err->code;
    return RC_OK;
}

static enum rc read_once(struct reading *reading, uint64_t offset, void *out, size_t length, struct err *err)
{
    if (reading->stored)
        return source_read(reading->stored, offset, out, length, err);
    return file_read_at(reading->state.spool_fd, offset, out, length, err);
}

static enum rc reading_read(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    struct reading *reading = (struct reading *)source;
    enum rc rc = read_once(reading, offset, out, length, err);
    if (is_lost(rc) && !reading->fill)
        rc = fetch_again(reading, err) ? err->code : read_once(reading, offset, out, length, err);
    if (rc == RC_OK)
        count(reading, (struct mirror_counters){ .bytes_served = (int64_t)length });
    return rc;
}

static void reading_free(struct source *source)
{
    struct reading *reading = (struct reading *)source;
    source_free(reading->stored);
    if (reading->fill)
        reading->fill->clients--;
    fill_release(reading->fill);
    free(reading);
}

static enum rc open_stored(struct reading *reading, struct sql *sql, struct err *err)
{
    int64_t blob_id = 0;
    if (db_mirror_file_blob(sql, reading->order.repo.id, &reading->order.entry, &blob_id, err))
        return err->code;
    enum rc rc = blob_id != 0 ? blobs_open(reading->mirror->blobs, blob_id, &reading->stored, err) : RC_OK;
    return is_lost(rc) ? RC_OK : rc;
}

/* Asked after joining: a client that resumes within one fill shares its verdict. */
static enum rc check_resume(struct reading *reading, struct sql *sql, struct err *err)
{
    const struct mirror_entry *entry = &reading->order.entry;
    int64_t exposure_id = 0;
    if (fill_other_exposure(reading->fill, sql, entry->etag, reading->reader.resume_offset, &exposure_id, err))
        return err->code;
    if (exposure_id == 0)
        return RC_OK;
    err_set(err, RC_CONFLICT,
            "an earlier download of %s from upstream was never verified, so the %" PRIu64
            " bytes you hold may be wrong",
            entry->path, reading->reader.resume_offset);
    return err_hint(err, "Delete the partial file and download it from the start.");
}

enum rc mirror_open(struct mirror_call *call, const struct mirror_entry *entry, const struct mirror_reader *reader,
                    struct source **out, struct err *err)
{
    struct reading *reading = xmalloc(sizeof *reading);
    *reading = (struct reading){
        .source = { .size = entry->size, .read = reading_read, .free = reading_free },
        .mirror = call->mirror,
        .order = { call->repo, call->commit.sha, *entry },
        .reader = *reader,
        .may_read_gated = call->caller->gated,
    };
    AUTO_SOURCE struct source *source = &reading->source;
    if (open_stored(reading, &call->sql, err))
        return err->code;
    count(reading, (struct mirror_counters){ .hits = reading->stored != NULL, .misses = reading->stored == NULL });
    if ((!reading->stored && join_fill(reading, err)) ||
        (reader->resume_offset > 0 && reader->resume_offset < entry->size && check_resume(reading, &call->sql, err)))
        return err->code;
    *out = TAKE(source);
    return RC_OK;
}

enum rc mirror_failure_mark(struct mirror_call *call, const struct mirror_entry *entry, int64_t *out, struct err *err)
{
    struct fill *fill = fill_find(call->mirror, call->repo.id, entry->etag);
    enum rc rc = fill_other_exposure(fill, &call->sql, entry->etag, 0, out, err);
    fill_release(fill);
    return rc;
}
