#include "server/blobs/hasher.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/sha256/demand.h"
#include "common/sha256/lanes.h"
#include "common/sha256/plan.h"

#define SHORT_STREAM_BYTES (4 * MIB)
#define RING_BYTES MIB
#define PIECE_BYTES (256 * KIB)
/* A side that waits is woken only once it has this much to do. */
#define WAKE_BYTES (256 * KIB)
#define MAX_RINGS 6

static atomic_size_t rings_in_use;

struct hasher {
    struct sha256 *sha256;
    uint64_t size;
    uint8_t *ring; /* NULL: there is no thread */
    pthread_t thread;

    pthread_mutex_t lock;   /* of all below; each count has one writer, which may read it freely */
    pthread_cond_t changed; /* only one side waits at a time */
    uint64_t added;
    uint64_t hashed;
    bool ended;
};

struct hasher *hasher_new(void)
{
    struct hasher *hasher = xcalloc(1, sizeof *hasher);
    hasher->sha256 = sha256_new();
    pthread_mutex_init(&hasher->lock, NULL);
    pthread_cond_init(&hasher->changed, NULL);
    return hasher;
}

/* Counts `done` more bytes as hashed, and waits for the next piece. 0 means that there will be none. */
static size_t next_piece(struct hasher *hasher, size_t done)
{
    pthread_mutex_lock(&hasher->lock);
    hasher->hashed += done;
    if (hasher->added - hasher->hashed <= RING_BYTES - WAKE_BYTES)
        pthread_cond_signal(&hasher->changed);
    while (hasher->added - hasher->hashed < PIECE_BYTES && !hasher->ended)
        pthread_cond_wait(&hasher->changed, &hasher->lock);
    size_t length = min_u64(hasher->added - hasher->hashed, PIECE_BYTES);
    pthread_mutex_unlock(&hasher->lock);
    return length;
}

/* Only the last piece is short, so none wraps around the ring. */
static void *hash_ring(void *context)
{
    struct hasher *hasher = context;
    for (size_t length = next_piece(hasher, 0); length > 0; length = next_piece(hasher, length))
        sha256_update(hasher->sha256, hasher->ring + hasher->hashed % RING_BYTES, length);
    return NULL;
}

static void try_thread(struct hasher *hasher)
{
    size_t in_use = rings_in_use;
    size_t cores = sha256_plan()->cores;
    if (cores < 2 || in_use >= min_u64(cores, MAX_RINGS) || demand_exceeds_cores() || lanes_pay() ||
        !atomic_compare_exchange_strong(&rings_in_use, &in_use, in_use + 1))
        return;
    hasher->ring = xmalloc(RING_BYTES);
    if (pthread_create(&hasher->thread, NULL, hash_ring, hasher) != 0) {
        free(TAKE(hasher->ring));
        rings_in_use--;
    }
}

/* Counts `done` more bytes as added, and waits until `wanted` more, or a piece of them, fit. Returns how many do. */
static size_t next_room(struct hasher *hasher, size_t done, size_t wanted)
{
    pthread_mutex_lock(&hasher->lock);
    hasher->added += done;
    size_t length = min_u64(wanted, PIECE_BYTES - hasher->added % PIECE_BYTES);
    if (hasher->added - hasher->hashed >= WAKE_BYTES)
        pthread_cond_signal(&hasher->changed);
    while (hasher->added + length - hasher->hashed > RING_BYTES)
        pthread_cond_wait(&hasher->changed, &hasher->lock);
    pthread_mutex_unlock(&hasher->lock);
    return length;
}

void hasher_update(struct hasher *hasher, const void *bytes, size_t length)
{
    if (!hasher->ring && hasher->size >= SHORT_STREAM_BYTES)
        try_thread(hasher);
    hasher->size += length;
    if (!hasher->ring) {
        sha256_update(hasher->sha256, bytes, length);
        return;
    }
    size_t done = 0;
    for (size_t piece = next_room(hasher, 0, length); piece > 0; piece = next_room(hasher, piece, length - done)) {
        memcpy(hasher->ring + hasher->added % RING_BYTES, (const uint8_t *)bytes + done, piece);
        done += piece;
    }
}

static void end_thread(struct hasher *hasher)
{
    if (!hasher->ring)
        return;
    pthread_mutex_lock(&hasher->lock);
    hasher->ended = true;
    pthread_cond_signal(&hasher->changed);
    pthread_mutex_unlock(&hasher->lock);
    pthread_join(hasher->thread, NULL);
    free(TAKE(hasher->ring));
    rings_in_use--;
}

struct digest hasher_finish(struct hasher *hasher)
{
    end_thread(hasher);
    return sha256_finish(hasher->sha256);
}

void hasher_free(struct hasher *hasher)
{
    end_thread(hasher);
    sha256_free(hasher->sha256);
    pthread_cond_destroy(&hasher->changed);
    pthread_mutex_destroy(&hasher->lock);
    free(hasher);
}
