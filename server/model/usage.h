/* Where the bytes go, as plain structs. */
#pragma once

#include "server/model/registry.h"

/* How a run or an owner holds a blob. The highest of its files' counts. The numbers are stored. */
enum hold {
    HOLD_UNREFERENCED,
    HOLD_TRASHED,
    HOLD_IN_USE,
};

/* Bytes of distinct blobs. */
struct usage_figures {
    int64_t stored;
    /* These five add up to it. */
    int64_t weights;
    int64_t optimizer;
    int64_t other;
    int64_t trash;
    int64_t mirror;

    int64_t unreferenced; /* of `other` */
    int64_t shared_between_runs;
    int64_t shared_between_projects;
    int64_t slimming_saves;
};

struct project_usage {
    const char *project;
    struct usage_figures figures;
};

struct run_usage {
    int64_t id;
    struct run_name name;
    bool trashed;
    struct usage_figures figures;
};

/* A page of runs, the largest first. */
struct usage_page {
    int64_t limit;
    int64_t after_stored;
    int64_t after_id; /* 0: from the start */
};

/* The owners of blobs that somebody may know of. */
struct usage_view {
    bool everything;
    struct strings projects; /* as owners */
    bool gated;              /* all mirrored repos, and not just the public ones */
};
