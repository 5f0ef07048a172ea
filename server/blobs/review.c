#include "server/blobs/review.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/clock.h"
#include "common/log.h"
#include "server/blobs/reader.h"
#include "server/db/damage.h"

enum {
    /* How long the background job reads one blob before it turns to the next. */
    SLICE_MS = 250,
    DUE_EVERY_MS = 1000,
    /* A blob that passes each look and fails each reading is read for at most a tenth of the time. */
    FAILURES_BEFORE_REST = 2,
    REST_PER_READING = 9,
    REMEMBER_FAILURE_MS = 2 * 60 * 60 * 1000,
    /* Past this many unfinished readings, the background job begins no more. Each holds a block in memory. */
    MOST_READINGS = 64,
    RETRY_AFTER_S = 5,
};

struct review {
    int64_t id;
    unsigned users;
    bool busy;          /* one user is reading, outside the lock, and has the members from `reading` on to itself */
    int64_t verdict_us; /* what `whole` says was true at this time or later */
    bool whole;
    TAILQ_ENTRY(review) link;

    struct reading_through *reading; /* NULL unless one is unfinished */
    int64_t reading_took_ms;
    unsigned failures; /* of readings, in a row */
    int64_t rests_until_ms;
};

struct reviews {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    TAILQ_HEAD(, review) all;
    int64_t last_due_ms; /* the background job's own */
};

enum verdict {
    STILL_DAMAGED,
    WHOLE,
    BEING_READ,
};

struct reviews *reviews_new(void)
{
    struct reviews *reviews = xcalloc(1, sizeof *reviews);
    pthread_mutex_init(&reviews->lock, NULL);
    pthread_cond_init(&reviews->changed, NULL);
    TAILQ_INIT(&reviews->all);
    reviews->last_due_ms = INT64_MIN / 2;
    return reviews;
}

static void forget(struct reviews *reviews, struct review *review)
{
    TAILQ_REMOVE(&reviews->all, review, link);
    reading_through_free(review->reading);
    free(review);
}

void reviews_free(struct reviews *reviews)
{
    for (struct review *review = TAILQ_FIRST(&reviews->all), *next; review; review = next) {
        next = TAILQ_NEXT(review, link);
        forget(reviews, review);
    }
    pthread_cond_destroy(&reviews->changed);
    pthread_mutex_destroy(&reviews->lock);
    free(reviews);
}

/* Call these two under the lock. */
static struct review *find_or_add(struct reviews *reviews, int64_t id)
{
    struct review *review = TAILQ_FIRST(&reviews->all);
    while (review && review->id != id)
        review = TAILQ_NEXT(review, link);
    if (!review) {
        review = xcalloc(1, sizeof *review);
        review->id = id;
        TAILQ_INSERT_TAIL(&reviews->all, review, link);
    }
    return review;
}

static void forget_if_idle(struct reviews *reviews, struct review *review)
{
    if (!review->users && !review->reading &&
        (!review->failures || clock_monotonic_ms() > review->rests_until_ms + REMEMBER_FAILURE_MS))
        forget(reviews, review);
}

static enum rc read_on(struct review *review, int64_t until_ms, enum verdict *out, struct err *err)
{
    bool whole = false;
    int64_t began_ms = clock_monotonic_ms();
    enum rc rc = reading_through_advance(review->reading, until_ms, &whole, err);
    review->reading_took_ms += clock_monotonic_ms() - began_ms;
    *out = whole ? WHOLE : BEING_READ;
    if (rc == RC_OK && !whole)
        return RC_OK;
    reading_through_free(TAKE(review->reading));
    review->failures = whole ? 0 : review->failures + 1;
    int64_t rest_ms = review->failures >= FAILURES_BEFORE_REST ? REST_PER_READING * review->reading_took_ms : 0;
    review->rests_until_ms = clock_monotonic_ms() + rest_ms;
    review->reading_took_ms = 0;
    return rc;
}

/* A blob that cannot be read stays marked. But a store that is away says nothing about one blob, and must not send a
 * job back to an older step. */
static enum rc examine(struct blobs *blobs, struct review *review, int64_t until_ms, enum verdict *out, struct err *err)
{
    *out = STILL_DAMAGED;
    if (clock_monotonic_ms() < review->rests_until_ms)
        return RC_OK;
    enum rc rc = review->reading ? RC_OK : reader_revisit(blobs, review->id, &review->reading, err);
    *out = WHOLE;
    if (rc == RC_OK && review->reading)
        rc = read_on(review, until_ms, out, err);
    if (rc != RC_DAMAGED_BLOB && rc != RC_NO_FILE && rc != RC_UNSUPPORTED && rc != RC_IO)
        return rc;
    *out = STILL_DAMAGED;
    if (rc == RC_IO)
        log_warn("a marked blob cannot be read: %s", err->message);
    err_clear(err);
    return rc == RC_IO ? blobs_check_store(blobs, err) : RC_OK;
}

/* The ranks of a job ask together. A look that began after one of them asked serves it too. */
static enum rc review_one(struct blobs *blobs, int64_t id, int64_t asked_us, int64_t until_ms, enum verdict *out,
                          struct err *err)
{
    struct reviews *reviews = blobs->reviews;
    struct timespec deadline = clock_deadline(until_ms > clock_monotonic_ms() ? until_ms - clock_monotonic_ms() : 0);
    enum rc rc = RC_OK;
    pthread_mutex_lock(&reviews->lock);
    struct review *review = find_or_add(reviews, id);
    review->users++;
    while (review->busy && review->verdict_us < asked_us &&
           pthread_cond_clockwait(&reviews->changed, &reviews->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;

    if (review->verdict_us >= asked_us) {
        *out = review->whole ? WHOLE : STILL_DAMAGED;
    } else if (review->busy) {
        *out = BEING_READ;
    } else {
        int64_t began_us = clock_monotonic_us();
        review->busy = true;
        pthread_mutex_unlock(&reviews->lock);
        rc = examine(blobs, review, until_ms, out, err);
        pthread_mutex_lock(&reviews->lock);
        review->busy = false;
        if (rc == RC_OK && *out != BEING_READ) {
            review->whole = *out == WHOLE;
            review->verdict_us = began_us;
        }
        pthread_cond_broadcast(&reviews->changed);
    }
    review->users--;
    forget_if_idle(reviews, review);
    pthread_mutex_unlock(&reviews->lock);
    return rc;
}

enum rc blobs_review(struct blobs *blobs, const int64_t *ids, size_t count, bool *out_whole, struct err *err)
{
    int64_t asked_us = clock_monotonic_us();
    int64_t until_ms = clock_monotonic_ms() + blobs->config.review_wait_ms;
    enum verdict verdict = WHOLE;
    for (size_t i = 0; i < count && verdict == WHOLE; i++) {
        if (i > 0 && clock_monotonic_ms() > until_ms)
            verdict = BEING_READ;
        else if (review_one(blobs, ids[i], asked_us, until_ms, &verdict, err))
            return err->code;
    }
    if (verdict == BEING_READ) {
        err_set(err, RC_BUSY, "stored bytes that were marked as damaged seem to be back, and are being read through");
        err->retry_after_s = RETRY_AFTER_S;
        return err_hint(err, "Send the same request again shortly. To do without them, name an earlier step.");
    }
    *out_whole = verdict == WHOLE;
    return RC_OK;
}

static enum rc review_for_a_slice(struct blobs *blobs, struct blob_ids ids, size_t *unfinished, struct err *err)
{
    for (size_t i = 0; i < ids.count && *unfinished < MOST_READINGS && !blobs->interrupted; i++) {
        enum verdict verdict = WHOLE;
        if (review_one(blobs, ids.items[i], clock_monotonic_us(), clock_monotonic_ms() + SLICE_MS, &verdict, err))
            return err->code;
        *unfinished += verdict == BEING_READ;
    }
    return RC_OK;
}

/* Also forgets the failures of long ago. */
static struct blob_ids list_unfinished(struct reviews *reviews, struct arena *arena)
{
    int64_t *ids = NULL;
    size_t count = 0;
    pthread_mutex_lock(&reviews->lock);
    for (struct review *review = TAILQ_FIRST(&reviews->all), *next; review; review = next) {
        next = TAILQ_NEXT(review, link);
        if (review->users || !review->reading) {
            forget_if_idle(reviews, review);
            continue;
        }
        ids = arena_grow(arena, ids, count, sizeof *ids);
        ids[count++] = review->id;
    }
    pthread_mutex_unlock(&reviews->lock);
    return (struct blob_ids){ ids, count };
}

static enum rc review_marks(struct blobs *blobs, size_t *unfinished, struct err *err)
{
    int64_t began_ms = clock_monotonic_ms();
    int64_t before_ms = blobs->reviews->last_due_ms;
    if (began_ms - before_ms < DUE_EVERY_MS)
        return RC_OK;
    blobs->reviews->last_due_ms = began_ms;
    for (int64_t after_id = 0; *unfinished < MOST_READINGS && !blobs->interrupted;) {
        AUTO_ARENA struct arena *arena = arena_new();
        struct sql sql = blobs_sql(blobs, arena);
        struct blob_ids due;
        if (db_damage_due(&sql, clock_monotonic_ms() - before_ms, after_id, &due, err) ||
            review_for_a_slice(blobs, due, unfinished, err))
            return err->code;
        if (due.count == 0)
            return RC_OK;
        after_id = due.items[due.count - 1];
    }
    /* The marks that were not reached keep their turn. */
    blobs->reviews->last_due_ms = before_ms;
    return RC_OK;
}

enum rc blobs_review_due(struct blobs *blobs, struct err *err)
{
    size_t unfinished = 0;
    do {
        AUTO_ARENA struct arena *arena = arena_new();
        unfinished = 0;
        if (review_for_a_slice(blobs, list_unfinished(blobs->reviews, arena), &unfinished, err) ||
            review_marks(blobs, &unfinished, err))
            return err->code;
    } while (unfinished && !blobs->interrupted);
    return RC_OK;
}
