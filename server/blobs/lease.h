/* This process's lease, and the keys that it may write under it. A thread renews the lease.
 *
 * A key is random, and is in the database before it is handed out. Publishing it and killing it both change its row,
 * so exactly one of the two happens. A process that stalls past its lease loses its keys and takes a new lease. */
#pragma once

#include "server/blobs/internal.h"

/* "v1/3f/3f9c…": 32 hex digits, in one of 256 folders. */
enum {
    KEY_DIGITS = 32,
    KEY_SIZE = 48
};

struct leased_key {
    char text[KEY_SIZE];
    int64_t lease_id;
};

/* How far a key has come. */
enum key_use {
    KEY_UNWRITTEN,
    KEY_WRITTEN, /* the store was asked for the object, with whatever outcome */
    KEY_OFFERED, /* a transaction, of whatever outcome, tried to publish it */
};

struct blob_hold {
    struct blobs *blobs;
    int64_t id;
    _Atomic bool used;
};

struct lease *lease_new(struct blobs *blobs);
/* Starts the renewals. A server calls it once, with a `server_id` that is the same at each of its starts, and its
 * earlier leases end here. A command need not: whichever of its threads first wants a lease calls it with NULL. */
MUST_CHECK enum rc lease_start(struct lease *lease, const char *server_id, struct err *err);
void lease_free(struct lease *lease);

/* Takes a lease if there is none. */
MUST_CHECK enum rc lease_current(struct lease *lease, int64_t *out_id, struct err *err);
MUST_CHECK enum rc lease_take_key(struct lease *lease, struct leased_key *out, struct err *err);
/* Tells that a key of this lease turned out dead. */
void lease_lost(struct lease *lease, int64_t lease_id);
/* Removes the key's object unless a blob has it. What cannot be done now is done later. */
void lease_release_key(struct lease *lease, const char *key, enum key_use use);
/* Finishes the releases that failed. */
void lease_settle(struct lease *lease);
