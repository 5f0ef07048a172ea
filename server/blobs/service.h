/* The life of the blob layer, for the wiring and for the commands that work on a registry.
 *
 * Order: new; attach; start, to serve; free. A command that only attaches may run beside a server on the same folder.
 *
 * Stored form of a blob: the object v1/XX/KEY has the file's bytes and nothing else. KEY is 128 random bits in hex, is
 * never used twice, and starts with XX. The table `blobs` has each digest's key, size and report, `block_sums` its
 * checksums (block_sums.h), and `blob_owners` those for whom the digest resolves (blobs.h). */
#pragma once

#include "server/blobs/blobs.h"
#include "storage/store.h"

/* Every blob's key starts with this, which names its format. */
#define BLOB_KEY_PREFIX "v1/"
/* The objects that say whose store this is. A copy of a store takes both. */
#define MARKER_KEY "registry.json"
#define GENERATION_KEY "generation"
/* Not the blob layer's: GC neither removes nor reports what lies here. */
#define MANIFEST_KEY_PREFIX "manifests/"

/* Everything here is borrowed until blobs_free. */
struct blobs_config {
    struct db *db;
    struct store *store;
    const char *spool_dir;
    uint64_t max_file_bytes;
    uint64_t min_free_bytes; /* uploads leave this much of the spool's disk, or a quarter of it if that is less */
    int64_t draft_ttl_ms;
    int64_t lease_ttl_ms;
    int64_t review_wait_ms; /* how long a request waits while a marked blob is read through */
};

enum attach_mode {
    ATTACH_OR_CREATE,
    ATTACH_EXISTING,
    ATTACH_REBUILD, /* an empty database takes the id in the store's marker, with GC off until it is adopted */
};

struct blobs *blobs_new(const struct blobs_config *config);
/* Checks that store and database are one registry's. RC_CONFLICT, with the ways on as its hint, if they are not. */
MUST_CHECK enum rc blobs_attach(struct blobs *blobs, enum attach_mode mode, struct err *err);
/* Takes the spool, clears what the process before left there, and keeps a lease from now on. */
MUST_CHECK enum rc blobs_start(struct blobs *blobs, struct err *err);
/* Call every few seconds: lets a database that is restored to before this server's last uploads be told as such. */
MUST_CHECK enum rc blobs_note_writes(struct blobs *blobs, struct err *err);
/* Removes what would give way to an upload of `bytes` on the spool's disk. Not for use in a transaction. */
void blobs_make_room(struct blobs *blobs, uint64_t bytes);
/* Makes whatever reads through a whole blob or the whole store return soon. */
void blobs_interrupt(struct blobs *blobs);
void blobs_free(struct blobs *blobs);

/* Whether the store's marker is there and is ours: RC_IO if not. */
MUST_CHECK enum rc blobs_check_store(struct blobs *blobs, struct err *err);
/* Declares this database the one that the store belongs to, which turns GC on. `*out_was_off` tells if it was needed.
 */
MUST_CHECK enum rc blobs_adopt(struct blobs *blobs, bool *out_was_off, struct err *err);
/* No server removes a blob's object from now until blobs_free, so that a backup can copy what its snapshot names. */
MUST_CHECK enum rc blobs_pause_removal(struct blobs *blobs, struct err *err);
/* Records an object that is in the store already, for a rebuild: reads it, and gives it a row, checksums and a
 * report, or heals the damaged blob of its digest. It has no owner yet. `out` lives in `arena`. */
MUST_CHECK enum rc blobs_recover(struct blobs *blobs, struct arena *arena, const char *key, uint64_t size,
                                 struct blob *out, struct err *err);
