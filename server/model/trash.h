/* The trash as it is listed, measured and emptied. */
#pragma once

#include "common/text.h"

enum trash_use {
    TRASH_USED_OR_NOT,
    TRASH_UNUSED,
    TRASH_USED, /* it may not be removed yet: see trash_item.in_use */
};

/* A part of the trash. */
struct trash_selection {
    const char *project; /* NULL: all that the caller may read. The registry turns it into the next three */
    bool all_projects;
    const int64_t *project_ids;
    size_t project_count;
    const char *run;   /* NULL: all */
    int64_t before_us; /* only what went there before this time; 0: all */
    enum trash_use use;
};

/* Where a page of the trash starts: after the item with this time and key. */
struct trash_page {
    int64_t limit;
    int64_t after_us;
    int64_t after_key;
};

/* What removing something frees. */
struct freed {
    uint64_t quota_bytes; /* that its project stops using */
    uint64_t store_bytes; /* that leave the store, since no other project or mirrored repo has them */
};

/* A run in the trash, or a checkpoint there whose run is not. */
struct trash_item {
    int64_t key;
    const char *project;
    const char *run;
    const char *id; /* NULL for a run, which has no attempt or step either */
    const char *attempt;
    int64_t step;
    const char *cause;
    const char *in_use; /* why it may not be removed yet, or NULL */
    int64_t checkpoints;
    uint64_t size;
    int64_t trashed_us;
    struct freed frees; /* if it alone were removed */
};

struct trash_items {
    struct trash_item *items;
    size_t count;
};

struct trash_totals {
    int64_t runs;
    int64_t checkpoints; /* those of the runs too */
    struct freed frees;
    int64_t first_trashed_us; /* 0 if there is nothing */
    int64_t last_trashed_us;
};

/* What one transaction took out of a run for good. */
struct trash_removal {
    bool run; /* the run itself */
    int64_t checkpoints;
    struct strings ids; /* of the first hundred */
    const int64_t *blob_ids;
    size_t blob_count;
};

/* Checkpoints of one run that can make way. */
struct trash_victims {
    const char *run;
    const int64_t *pks;
    size_t count;
};
