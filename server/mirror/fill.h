/* Fills: one file on its way from upstream into the store, shared by everyone on this server who wants it.
 *
 * A fill runs on its own thread and outlives those who started it. Its bytes can be read from the spool as they
 * arrive, but are unverified until `done` with no error. Before any such byte leaves, fill_expose writes an exposure;
 * only success removes it, so neither a failure nor a crash lets a client resume onto what it was sent.
 * The exposure of a fill that was only cut short expires after a week; that of wrong bytes stays. */
#pragma once

#include "server/mirror/mirror.intern.h"

struct fill_state {
    uint64_t spooled_bytes;
    int spool_fd; /* -1 until there is one; open as long as the fill is held */
    bool gated;   /* upstream wanted the token for it */
    bool done;
    enum rc result;
    int64_t blob_id;
};

struct fill {
    struct mirror *mirror;
    struct arena *arena;
    struct mirror_file order;
    int64_t started_us;
    atomic_uint clients;

    /* These are under the mirror's lock. */
    unsigned holders;
    bool may_be_gated; /* someone who joined may read gated repos */
    bool is_closed;    /* it is giving up, so whoever asks now gets a new one */
    struct fill *next;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct fill_state state;
    struct err error; /* may be read once `done` */

    pthread_mutex_t exposure_lock;
    int64_t exposure_id;
    bool exposure_is_settled;
};

/* Starts or joins the fill. Release it when done with it. */
MUST_CHECK enum rc fill_join(struct mirror *mirror, const struct mirror_file *order, bool may_read_gated,
                             struct fill **out, struct err *err);
/* For a fill whose repo has turned out to be gated. RC_GATED, after which nobody can join, if nobody who has joined may
 * read it. */
MUST_CHECK enum rc fill_admit_gated(struct fill *fill, struct err *err);
/* The running fill of these bytes, or NULL. */
struct fill *fill_find(struct mirror *mirror, int64_t repo_id, const char *etag);
void fill_release(struct fill *fill); /* NULL is fine */
/* The state, once the fill is done or has spooled more than `bytes`, or else after `timeout_ms`. */
struct fill_state fill_wait(struct fill *fill, uint64_t bytes, int64_t timeout_ms);
MUST_CHECK enum rc fill_expose(struct fill *fill, struct err *err);
/* The newest exposure of these bytes that reached `offset`, other than that of `fill`, which may be NULL. */
MUST_CHECK enum rc fill_other_exposure(struct fill *fill, struct sql *sql, const char *etag, uint64_t offset,
                                       int64_t *out_id, struct err *err);
void fill_list(struct mirror *mirror, struct arena *arena, bool with_gated, struct mirror_overview *out);
struct mirror_arrivals fill_arrivals(struct mirror *mirror, struct arena *arena);

/* transfer.c: fetches, verifies and records the file. `out_wrong` says whether its bytes proved wrong. */
MUST_CHECK enum rc transfer_run(struct fill *fill, struct sql *sql, int64_t *out_blob_id, bool *out_wrong,
                                struct err *err);
