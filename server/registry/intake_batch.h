/* Files of one request that have arrived, and wait to be stored together and held in one transaction. Storing them
 * one by one would make a folder of small files pay for three syncs each, one after another. */
#pragma once

#include "server/registry/intake.h"

enum {
    INTAKE_BATCH_FILES = 64
};

struct intake_batch {
    struct intake items[INTAKE_BATCH_FILES];
    size_t count;
    uint64_t bytes;
};

/* Takes over an intake that has passed intake_check. Returns true when the batch must be held before the next. */
bool intake_batch_add(struct intake_batch *batch, struct intake *intake);
/* Makes them durable and adds them to their hold, which gives them blob ids. They are not the project's until they are
 * saved, but RC_OVER_QUOTA says as soon as they cannot be. The items stay in their order. */
MUST_CHECK enum rc intake_batch_hold(struct call *call, struct intake_batch *batch, struct allowance *allowance,
                                     struct err *err);
/* Ends every item, and leaves the batch empty. */
void intake_batch_end(struct intake_batch *batch);
