/* Emptying the trash before its time, when an admin asks. make_way.h does it for a quota. */
#pragma once

#include "server/blobs/gc.h"
#include "server/model/trash.h"
#include "server/registry/registry.h"

struct purge_request {
    struct run_name where; /* without a run, the whole project; without a project, the whole registry */
    int64_t before_us;     /* a time to come stands for now */
    bool dry_run;
};

struct purged {
    int64_t before_us;
    int64_t runs;
    int64_t checkpoints;
    struct freed freed;
    struct trash_items going; /* for a dry run: the first hundred */
    struct trash_items kept;  /* the first hundred of those that are in use */
    int64_t kept_count;
    int64_t newer_count; /* items that went to the trash since `before_us` */
    struct strings warnings;
};

/* RC_OK if the caller is an admin of the project, or of all if that is NULL. */
MUST_CHECK enum rc purge_permit(struct call *call, const char *project, struct err *err);
/* Removes for good what went to the trash before that time, a run per transaction, and then the bytes that nothing else
 * holds. One that was cut short is finished by a repeat. RC_CONFLICT while GC is off, RC_RUN_RENAMED for a former name.
 */
MUST_CHECK enum rc trash_purge(struct call *call, const struct purge_request *request, struct purged *out,
                               struct err *err);

/* Inside run_write, after a removal: takes the project's lock, lets go of the bytes, and records the event. */
MUST_CHECK enum rc purge_settle(struct call *call, const struct run *run, const struct trash_removal *removal,
                                bool for_quota, struct released *out, struct err *err);
