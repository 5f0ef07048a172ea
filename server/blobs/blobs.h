/* Stored bytes: looking them up, and the one verified read path. ingest.h is the one way in.
 *
 * An owner is a project ("project:NAME"), a mirrored repo ("mirror:…") or a hold ("hold:…"). A digest resolves only for
 * an owner that has supplied all its bytes, or got them by a release. A row that uses a blob names (owner, blob id) by
 * foreign key and shows in the view `blob_references`; GC removes what nothing references, promises or holds. */
#pragma once

#include "common/digest.h"
#include "common/source.h"
#include "server/db/db.h"

struct blobs;

struct blob {
    int64_t id; /* 0: no such blob. Healing keeps the id */
    struct digest digest;
    uint64_t size;
    const char *report; /* see formats.h; NULL if nobody has looked inside */
};

/* These three find the owner's undamaged blobs, in one statement: `out[i]` answers `digests[i]`. */
/* Changes nothing. */
MUST_CHECK enum rc blobs_lookup(struct sql *sql, const char *owner, const struct digest *digests, size_t count,
                                struct blob *out, struct err *err);
/* Promises to keep them for the draft TTL, even when space is short. */
MUST_CHECK enum rc blobs_reserve(struct sql *sql, const char *owner, const struct digest *digests, size_t count,
                                 struct blob *out, struct err *err);
/* For the transaction that is about to refer to them: ends their promise, and holds off GC until the commit. */
MUST_CHECK enum rc blobs_lock(struct sql *sql, const char *owner, const struct digest *digests, size_t count,
                              struct blob *out, struct err *err);

/* Whether the bytes count as the owner's, damaged or not. */
MUST_CHECK enum rc blobs_owns(struct sql *sql, const char *owner, const struct digest *digest, bool *out,
                              struct err *err);
/* Makes held blobs the owner's, who must have supplied all their bytes or be allowed to read them. Passes over any that
 * GC has taken. */
MUST_CHECK enum rc blobs_grant(struct sql *sql, const char *owner, const int64_t *ids, size_t count, struct err *err);

/* A quick look before a client is spared an upload: clears the id of each whose copy in the store is lost, cut short or
 * changed at its end. Not for use in a transaction. */
MUST_CHECK enum rc blobs_probe(struct blobs *blobs, struct blob *items, size_t count, struct err *err);
/* Sets `blob->report`. If the blob was stored unchecked, or its report is stale, this reads its bytes and stores the
 * report, so it is not for use in a transaction. */
MUST_CHECK enum rc blobs_ensure_report(struct blobs *blobs, struct arena *arena, struct blob *blob, struct err *err);
/* A report from the blob's structure alone, without its checksums or NaN. It is not stored. Not for use in a
 * transaction. */
MUST_CHECK enum rc blobs_read_structure(struct blobs *blobs, struct arena *arena, int64_t id, const char **out_report,
                                        struct err *err);

/* A source whose every byte is checked against its block checksum before it is handed over. Lost or changed bytes
 * mark the blob and give RC_DAMAGED_BLOB, as does opening a marked blob; other failures mark nothing. */
MUST_CHECK enum rc blobs_open(struct blobs *blobs, int64_t blob_id, struct source **out, struct err *err);

/* Whether a source from blobs_open may have to find the blob again after its first read. */
bool blobs_may_reopen(const struct blobs *blobs, uint64_t size);
/* The id of this server's row in `writer_leases`, by which others can tell whether it still lives. */
MUST_CHECK enum rc blobs_lease_id(struct blobs *blobs, int64_t *out, struct err *err);

/* How many bytes of a cut upload this server has kept; 0 if none. */
uint64_t blobs_partial_offset(struct blobs *blobs, const char *owner, const struct digest *digest);
/* The bytes of the distinct blobs that an owner has. */
MUST_CHECK enum rc blobs_usage(struct sql *sql, const char *owner, uint64_t *out_bytes, struct err *err);

/* Keeps blobs from GC while a long request gathers them, before they are a project's. Ends when freed, or soon after
 * its server dies. */
struct blob_hold;
MUST_CHECK enum rc blob_hold_new(struct blobs *blobs, struct blob_hold **out, struct err *err);
void blob_hold_free(struct blob_hold *hold);
