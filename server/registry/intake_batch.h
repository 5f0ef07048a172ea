/* Files of one request that have arrived, and wait to be stored together and recorded in one transaction. Storing them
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

/* Takes over an intake that has passed intake_check. Returns true when the batch must be recorded before the next. */
bool intake_batch_add(struct intake_batch *batch, struct intake *intake);
/* Makes them durable and records them. The items stay in their order. */
MUST_CHECK enum rc intake_batch_record(struct call *call, struct intake_batch *batch, struct err *err);
/* Ends every item, and leaves the batch empty. */
void intake_batch_end(struct intake_batch *batch);
