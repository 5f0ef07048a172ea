/* Bytes on their way into a project: the ingest path, with the project's quota and the judgement of what is inside.
 *
 * Order: intake_begin, intake_write as often as needed, intake_seal, then stage its file (staged.h); always
 * intake_end. */
#pragma once

#include "server/blobs/ingest.h"
#include "server/registry/quota.h"

/* What a request says about its body. */
struct incoming {
    const struct digest *digest; /* NULL if it gave none */
    uint64_t size;               /* of the whole file, or SIZE_UNKNOWN */
    uint64_t offset;             /* where the body starts in the file */
    bool skippable;              /* the client waits to hear whether the body is wanted */
};

struct intake {
    /* Set by the caller. */
    const struct allowance *allowance;
    const char *path; /* NULL for bytes that have no name yet */
    bool check;
    bool judged_later; /* it is looked into, but not refused for what is found */
    bool promise;      /* see ingest_spec, for this and the next */
    bool look_only;
    struct blob_hold *hold; /* for an entry of a tar */

    struct ingest *ingest;
    struct blob blob;
    uint64_t received;
    uint64_t most; /* what the quota could possibly take */
};

/* If the project has these bytes and the client can be spared sending them, sets `blob` and starts no ingest. */
MUST_CHECK enum rc intake_begin(struct call *call, struct intake *intake, const struct incoming *incoming,
                                struct err *err);
MUST_CHECK enum rc intake_write(struct call *call, struct intake *intake, const void *bytes, size_t length,
                                struct err *err);
MUST_CHECK enum rc intake_seal(struct intake *intake, struct err *err);
/* intake_seal, short of making the bytes durable: see intake_batch.h. */
MUST_CHECK enum rc intake_check(struct intake *intake, struct err *err);
void intake_end(struct intake *intake);
/* The blob, as a file of a checkpoint. */
struct file intake_file(const struct intake *intake);

/* Judges bytes that are stored already as the file `path`, and first stores their report if they have none. */
MUST_CHECK enum rc blob_inspect_and_judge(struct call *call, struct blob *blob, const char *path, struct err *err);
/* Sets RC_DIGEST_REQUIRED if the server asks for a digest. */
MUST_CHECK enum rc digest_check_given(const struct registry *registry, const struct digest *digest, struct err *err);
