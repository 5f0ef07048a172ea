#include "server/blobs/follower.h"

#include <stdlib.h>

#include "common/files.h"
#include "server/blobs/sums.h"

#define INLINE_BYTES MIB
#define WAKE_BYTES MIB
#define MAX_LAG_BYTES (32 * MIB)

struct follower {
    struct copy *copy;
    int fd;
    uint64_t max_lag_bytes;
    pthread_t thread;
    bool threaded;

    pthread_mutex_t lock;   /* of all below, while `threaded` */
    pthread_cond_t changed; /* only one of the two sides waits at a time */
    uint64_t filled;
    uint64_t hashed;
    bool ended;
    bool cancelled;
    struct err failure;
};

struct follower *follower_new(struct copy *copy, int fd, uint64_t filled)
{
    struct follower *follower = xcalloc(1, sizeof *follower);
    follower->copy = copy;
    follower->fd = fd;
    follower->filled = filled;
    follower->max_lag_bytes = filled + MAX_LAG_BYTES;
    pthread_mutex_init(&follower->lock, NULL);
    pthread_cond_init(&follower->changed, NULL);
    return follower;
}

static uint64_t lag(const struct follower *follower)
{
    return follower->filled - follower->hashed;
}

/* Counts `done` more bytes as hashed, and waits for the next piece. 0 means that there will be none. */
static size_t next_piece(struct follower *follower, size_t done)
{
    pthread_mutex_lock(&follower->lock);
    follower->hashed += done;
    if (lag(follower) + WAKE_BYTES <= follower->max_lag_bytes)
        pthread_cond_signal(&follower->changed);
    while (lag(follower) < BLOCK_BYTES && !follower->ended)
        pthread_cond_wait(&follower->changed, &follower->lock);
    size_t length = follower->cancelled ? 0 : min_u64(lag(follower), BLOCK_BYTES);
    pthread_mutex_unlock(&follower->lock);
    return length;
}

static void *follow(void *context)
{
    struct follower *follower = context;
    AUTO_FREE void *buffer = xmalloc(BLOCK_BYTES);
    AUTO_ERR struct err err = { 0 };
    for (size_t length = next_piece(follower, 0); length > 0; length = next_piece(follower, length)) {
        if (file_read_at(follower->fd, follower->hashed, buffer, length, &err)) {
            pthread_mutex_lock(&follower->lock);
            err_copy(&follower->failure, &err);
            pthread_cond_signal(&follower->changed);
            pthread_mutex_unlock(&follower->lock);
            break;
        }
        copy_update(follower->copy, buffer, length);
    }
    return NULL;
}

enum rc follower_feed(struct follower *follower, const void *bytes, size_t length, struct err *err)
{
    if (!follower->threaded && lag(follower) == 0 && follower->filled + length <= INLINE_BYTES) {
        copy_update(follower->copy, bytes, length);
        follower->filled += length;
        follower->hashed += length;
        return RC_OK;
    }
    if (!follower->threaded && pthread_create(&follower->thread, NULL, follow, follower) != 0)
        return err_set(err, RC_BUSY, "the server cannot start another thread");
    follower->threaded = true;

    pthread_mutex_lock(&follower->lock);
    follower->filled += length;
    if (lag(follower) >= WAKE_BYTES)
        pthread_cond_signal(&follower->changed);
    while (lag(follower) > follower->max_lag_bytes && follower->failure.code == RC_OK)
        pthread_cond_wait(&follower->changed, &follower->lock);
    enum rc rc = follower->failure.code ? err_copy(err, &follower->failure) : RC_OK;
    pthread_mutex_unlock(&follower->lock);
    return rc;
}

static void end(struct follower *follower, bool cancel)
{
    pthread_mutex_lock(&follower->lock);
    follower->ended = true;
    follower->cancelled = cancel;
    pthread_cond_signal(&follower->changed);
    pthread_mutex_unlock(&follower->lock);
    if (follower->threaded)
        pthread_join(follower->thread, NULL);
    follower->threaded = false;
}

enum rc follower_finish(struct follower *follower, struct err *err)
{
    end(follower, false);
    if (lag(follower) > 0 && follower->failure.code == RC_OK)
        follow(follower);
    return follower->failure.code ? err_copy(err, &follower->failure) : RC_OK;
}

void follower_free(struct follower *follower)
{
    if (!follower)
        return;
    end(follower, true);
    err_clear(&follower->failure);
    pthread_cond_destroy(&follower->changed);
    pthread_mutex_destroy(&follower->lock);
    free(follower);
}
