#include "server/blobs/scrub.h"

#include "common/clock.h"
#include "common/json.h"
#include "common/log.h"
#include "common/pace.h"
#include "server/blobs/lease.h"
#include "server/blobs/reader.h"
#include "server/db/chores.h"

enum {
    MAX_NAMED = 100,
    SAVE_EVERY_MS = 10 * 1000,
    /* What opening a blob counts for against the rate, so that many small ones are paced too. */
    OPENING_BYTES = 64 * 1024,
};

struct scrub {
    struct blobs *blobs;
    json_t *report;
    int64_t cursor;
    struct pace pace;
    int64_t lease_id; /* 0: not the background pass */
    int64_t saved_ms;
    bool ended;
    bool taken_over;
};

static void add(json_t *report, const char *name, uint64_t amount)
{
    json_int_t before = json_integer_value(json_object_get(report, name));
    json_object_set_new(report, name, json_integer(before + (json_int_t)amount));
}

static json_t *new_report(struct arena *arena)
{
    return arena_json(arena, json_pack("{s:o, s:i, s:i, s:i, s:i, s:i, s:[]}", "started_at",
                                       json_from_time(clock_unix_us()), "blobs", 0, "bytes", 0, "damaged", 0,
                                       "recovered", 0, "unreadable", 0, "damaged_sha256"));
}

static enum rc pace(void *scrub, size_t length, struct err *err)
{
    return pace_spend(&((struct scrub *)scrub)->pace, length, err);
}

static enum rc check_blob(struct scrub *scrub, const struct blob_row *blob, struct err *err)
{
    struct verification full = { .on_read = pace, .context = scrub };
    enum rc rc = pace(scrub, OPENING_BYTES, err) ? err->code : reader_verify(scrub->blobs, blob->id, &full, err);
    if (rc == RC_IO || rc == RC_UNSUPPORTED) {
        log_warn("scrub cannot read sha256:%s: %s", DIGEST_HEX(&blob->digest), err->message);
        if (blobs_check_store(scrub->blobs, err))
            return err->code;
        add(scrub->report, "unreadable", 1);
    } else if (rc == RC_OK || rc == RC_DAMAGED_BLOB) {
        add(scrub->report, "blobs", 1);
        add(scrub->report, "bytes", blob->size);
        add(scrub->report, "damaged", rc == RC_DAMAGED_BLOB);
        add(scrub->report, "recovered", full.recovered);
        json_t *named = json_object_get(scrub->report, "damaged_sha256");
        if (rc == RC_DAMAGED_BLOB && json_array_size(named) < MAX_NAMED)
            json_array_append_new(named, json_string(DIGEST_HEX(&blob->digest)));
    } else if (rc != RC_NO_FILE) {
        return rc;
    }
    err_clear(err);
    return RC_OK;
}

static enum rc save_progress(struct scrub *scrub, struct sql *sql, struct err *err)
{
    bool ours = true;
    if (scrub->lease_id && db_scrub_save(sql, scrub->lease_id, scrub->ended ? 0 : scrub->cursor,
                                         scrub->ended ? NULL : scrub->report, &ours, err))
        return err->code;
    scrub->taken_over = !ours;
    scrub->saved_ms = clock_monotonic_ms();
    return RC_OK;
}

static enum rc check_batch(struct scrub *scrub, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = blobs_sql(scrub->blobs, arena);
    struct blob_row *batch = NULL;
    size_t count = 0;
    if (blobs_check_store(scrub->blobs, err) || db_scrub_next(&sql, scrub->cursor, &batch, &count, err))
        return err->code;
    for (size_t i = 0; i < count && !scrub->taken_over; i++) {
        if (check_blob(scrub, &batch[i], err))
            return err->code;
        scrub->cursor = batch[i].id;
        if (clock_monotonic_ms() - scrub->saved_ms >= SAVE_EVERY_MS && save_progress(scrub, &sql, err))
            return err->code;
    }
    scrub->ended = count == 0;
    return RC_OK;
}

static enum rc run(struct scrub *scrub, struct sql *sql, struct err *err)
{
    while (!scrub->ended && !scrub->taken_over) {
        if (check_batch(scrub, err))
            return err->code;
    }
    if (scrub->taken_over)
        return RC_OK;
    json_object_set_new(scrub->report, "finished_at", json_from_time(clock_unix_us()));
    log_event(LOG_LEVEL_INFO, "scrub", json_deep_copy(scrub->report));
    return db_chore_report(sql, CHORE_SCRUB, scrub->report, err) ? err->code : save_progress(scrub, sql, err);
}

enum rc scrub_now(struct blobs *blobs, struct arena *arena, json_t **out_report, struct err *err)
{
    struct sql sql = blobs_sql(blobs, arena);
    struct scrub scrub = { .blobs = blobs, .report = new_report(arena), .pace.interrupted = &blobs->interrupted };
    if (run(&scrub, &sql, err))
        return err->code;
    *out_report = scrub.report;
    return RC_OK;
}

enum rc scrub_request(struct blobs *blobs, struct arena *arena, struct err *err)
{
    struct sql sql = blobs_sql(blobs, arena);
    return db_scrub_request(&sql, err);
}

enum rc scrub_if_due(struct blobs *blobs, struct arena *arena, int64_t interval_ms, uint64_t bytes_per_s,
                     struct err *err)
{
    struct sql sql = blobs_sql(blobs, arena);
    struct scrub scrub = { .blobs = blobs, .pace = { .bytes_per_s = bytes_per_s, .interrupted = &blobs->interrupted } };
    struct scrub_turn turn;
    if (lease_current(blobs->lease, &scrub.lease_id, err) ||
        db_scrub_claim(&sql, scrub.lease_id, interval_ms, &turn, err))
        return err->code;
    if (!turn.granted)
        return RC_OK;
    scrub.cursor = turn.cursor;
    scrub.report = json_object_size(turn.progress) > 0 ? turn.progress : new_report(arena);
    return run(&scrub, &sql, err);
}
