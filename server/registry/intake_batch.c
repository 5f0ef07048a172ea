#include "server/registry/intake_batch.h"

#include <stdlib.h>
#include <string.h>

#define BATCH_BYTES (16 * MIB)

struct recording {
    struct call *call;
    struct intake *items[INTAKE_BATCH_FILES];
    size_t count;
};

bool intake_batch_add(struct intake_batch *batch, struct intake *intake)
{
    batch->items[batch->count++] = *intake;
    batch->bytes += intake->blob.size;
    intake->ingest = NULL;
    return batch->count == INTAKE_BATCH_FILES || batch->bytes >= BATCH_BYTES;
}

static int by_digest(const void *a, const void *b)
{
    return memcmp((*(struct intake *const *)a)->blob.digest.bytes, (*(struct intake *const *)b)->blob.digest.bytes,
                  DIGEST_BYTES);
}

static enum rc record_all(struct sql *sql, void *context, struct err *err)
{
    (void)sql; /* it is the call's */
    const struct recording *recording = context;
    for (size_t i = 0; i < recording->count; i++) {
        if (intake_record(recording->call, recording->items[i], err))
            return err->code;
    }
    return RC_OK;
}

enum rc intake_batch_record(struct call *call, struct intake_batch *batch, struct err *err)
{
    if (batch->count == 0)
        return RC_OK;
    struct recording recording = { .call = call, .count = batch->count };
    struct ingest *ingests[INTAKE_BATCH_FILES];
    for (size_t i = 0; i < batch->count; i++) {
        recording.items[i] = &batch->items[i];
        ingests[i] = batch->items[i].ingest;
    }
    /* Two requests with the same files then lock their rows in the same order. */
    qsort((void *)recording.items, recording.count, sizeof(struct intake *), by_digest);
    if (ingests_store(ingests, batch->count, err))
        return err->code;
    return db_transact(&call->sql, record_all, &recording, err);
}

void intake_batch_end(struct intake_batch *batch)
{
    while (batch->count > 0)
        intake_end(&batch->items[--batch->count]);
    batch->bytes = 0;
}
