#include "server/registry/intake_batch.h"

#include <stdlib.h>
#include <string.h>

#define BATCH_BYTES (16 * MIB)

struct holding {
    struct call *call;
    struct allowance *allowance;
    struct intake *items[INTAKE_BATCH_FILES];
    size_t count;
    uint64_t new_bytes;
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

static enum rc hold_all(struct sql *sql, void *context, struct err *err)
{
    struct holding *holding = context;
    holding->new_bytes = 0;
    for (size_t i = 0; i < holding->count; i++) {
        struct intake *intake = holding->items[i];
        bool is_new = false;
        if (ingest_hold(intake->ingest, sql, &intake->blob, &is_new, err))
            return err->code;
        holding->new_bytes += is_new ? intake->blob.size : 0;
    }
    /* Before the commit, so that the batch which does not fit leaves the store with the request. */
    return allowance_check(holding->call, holding->allowance, holding->new_bytes, err);
}

enum rc intake_batch_hold(struct call *call, struct intake_batch *batch, struct allowance *allowance, struct err *err)
{
    if (batch->count == 0)
        return RC_OK;
    struct holding holding = { .call = call, .allowance = allowance, .count = batch->count };
    struct ingest *ingests[INTAKE_BATCH_FILES];
    for (size_t i = 0; i < batch->count; i++) {
        holding.items[i] = &batch->items[i];
        ingests[i] = batch->items[i].ingest;
    }
    /* Two requests with the same files then lock their rows in the same order. */
    qsort((void *)holding.items, holding.count, sizeof(struct intake *), by_digest);
    if (ingests_store(ingests, batch->count, err) || db_transact(&call->sql, hold_all, &holding, err))
        return err->code;
    allowance->spent += holding.new_bytes;
    return RC_OK;
}

void intake_batch_end(struct intake_batch *batch)
{
    while (batch->count > 0)
        intake_end(&batch->items[--batch->count]);
    batch->bytes = 0;
}
