/* The whole registry at a glance, for the commands that check or copy it. */
#pragma once

#include "common/digest.h"
#include "common/text.h"
#include "server/db/db.h"

struct inventory_blob {
    int64_t id;
    const char *key;
    uint64_t size;
    struct digest digest;
    bool damaged;
};

/* Sorted by key, in byte order. */
struct inventory {
    struct inventory_blob *items;
    size_t count;
};

MUST_CHECK enum rc db_inventory(struct sql *sql, struct inventory *out, struct err *err);

/* Each gives a sentence for each finding. */

/* Checkpoints outside the trash that have a file whose blob is marked damaged. */
MUST_CHECK enum rc db_damaged_checkpoints(struct sql *sql, struct strings *out, struct err *err);
/* Totals that disagree with the rows that they sum up. */
MUST_CHECK enum rc db_wrong_totals(struct sql *sql, struct strings *out, struct err *err);

/* Servers and commands that are at work on this database now. */
MUST_CHECK enum rc db_count_live_writers(struct sql *sql, int64_t *out, struct err *err);
