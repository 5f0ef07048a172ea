/* The one way in, for an upload, a tar entry and a mirror fill: receive, hash and spool at once; inspect; publish.
 *
 * Order:   begin, write as often as needed, seal, then record inside the transaction that refers to the blob.
 *          Always finish with ingest_free, outside any transaction.
 * Threads: one user at a time.
 * Crash:   the key is in the database before any byte is in the store, and the bytes are durable before a blob row
 *          names them. Dying in between leaves a key for GC, never a row without its bytes. */
#pragma once

#include "server/blobs/blobs.h"

struct ingest;

/* Copied by ingest_begin. */
struct ingest_spec {
    const char *owner;
    const struct digest *digest; /* what the bytes must hash to, or NULL */
    uint64_t size;               /* of the whole file, or SIZE_UNKNOWN */
    bool resumable;              /* with a digest and a size: keep what arrived if the upload is cut */
    uint64_t offset;             /* where the first write goes; past 0 it continues a cut upload */
    bool inspect;
    bool look_only;         /* it ends with ingest_check: nothing goes to the store, and it cannot be resumed */
    bool promise;           /* nothing refers to the blob yet: keep it for the draft TTL even when space is short */
    struct blob_hold *hold; /* for ingest_hold */
};

/* What ingest_begin would say to a file of this size just now. */
MUST_CHECK enum rc ingest_admit(struct blobs *blobs, uint64_t size, struct err *err);
/* Refuses what it can before any byte moves: RC_TOO_LARGE, RC_NO_SPACE, RC_IO for a store without its marker,
 * RC_BAD_OFFSET (with the detail `offset`) for a gap, RC_UPLOAD_BUSY while another writer continues the same bytes.
 * Several writers may send the same bytes from offset 0 at once. */
MUST_CHECK enum rc ingest_begin(struct blobs *blobs, const struct ingest_spec *spec, struct ingest **out,
                                struct err *err);
MUST_CHECK enum rc ingest_write(struct ingest *ingest, const void *bytes, size_t length, struct err *err);
/* Ends the bytes: checks their size and digest (RC_DIGEST_MISMATCH, with the details `expected` and `actual`), inspects
 * them and makes them durable. `out` has no id yet and lives as long as the ingest. Judging its report is the
 * caller's job. */
MUST_CHECK enum rc ingest_seal(struct ingest *ingest, struct blob *out, struct err *err);
/* The two halves of ingest_seal, for a request with many small files. Storing several at once lets their syncs, or
 * their requests to S3, overlap. */
MUST_CHECK enum rc ingest_check(struct ingest *ingest, struct blob *out, struct err *err);
MUST_CHECK enum rc ingests_store(struct ingest **ingests, size_t count, struct err *err);
/* Gives the blob its row and its owner. Equal bytes are kept once, and a damaged copy is replaced by this one.
 * Safe in a transaction that is retried or rolled back. */
MUST_CHECK enum rc ingest_record(struct ingest *ingest, struct sql *sql, struct blob *out, struct err *err);
/* The same, but the blob joins the hold instead of getting its owner, which blobs_grant gives it later. `*out_is_new`
 * is whether neither the hold nor the owner had these bytes. */
MUST_CHECK enum rc ingest_hold(struct ingest *ingest, struct sql *sql, struct blob *out, bool *out_is_new,
                               struct err *err);
/* Removes the spool file and any copy that no row came to name, but keeps the start of a resumable upload that was
 * neither sealed nor failed. NULL is fine. */
void ingest_free(struct ingest *ingest);

/* The spool file, for readers that follow a running fill, and how much of it is written. Both may be called from any
 * thread. The caller closes the descriptor, which outlives the ingest. These bytes are unverified until sealed. */
MUST_CHECK enum rc ingest_open_spool(struct ingest *ingest, int *out_fd, struct err *err);
uint64_t ingest_spooled_bytes(const struct ingest *ingest);
