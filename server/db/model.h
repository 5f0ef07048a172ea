/* The registry's things as plain structs. Text and JSON live in the arena of the query that loaded them. */
#pragma once

#include "common/digest.h"
#include "common/json.h"
#include "common/text.h"

/* What PATCH sets. NULL means "not set". */
struct run_settings {
    json_t *config;
    const char *notes;
    const char *status;
    json_t *best;
    json_t *keep;
    json_t *allow_nan;
};

struct project {
    int64_t id; /* 0: there is none */
    const char *name;
    struct run_settings settings;
    int64_t quota_bytes; /* -1: none */
    int64_t created_us;
};

struct run {
    int64_t id; /* 0: there is none */
    const char *name;
    struct project project;
    struct run_settings own;
    struct run_settings settings; /* its own over its project's */
    int64_t created_us;
    int64_t updated_us;
    int64_t trashed_us; /* 0: not trashed */
};

struct attempt {
    int64_t id; /* 0: there is none. A later attempt of a run has a higher one */
    const char *name;
    bool declared; /* opened by PUT */
    const char *resume_id;
    int64_t resume_step;
    bool saved;
    int64_t opened_us;
};

enum checkpoint_state {
    STATE_DRAFT,
    STATE_COMPLETE,
    STATE_TRASHED,
};

/* Where a checkpoint's metric came from. A lower origin never overwrites a higher. */
enum metric_origin {
    ORIGIN_FOUND,
    ORIGIN_POINT,
    ORIGIN_SCORE,
};

struct metrics {
    const char **names;
    double *values;
    size_t count;
};

struct checkpoint {
    int64_t pk;     /* 0: there is none */
    const char *id; /* NULL for a draft */
    int64_t project_id;
    int64_t run_id;
    int64_t attempt_id;
    const char *project;
    const char *run;
    const char *attempt;
    int64_t step;
    enum checkpoint_state state;
    bool crash;
    bool placed; /* false once replaced or appended to */
    bool abandoned;
    bool restored;
    bool nan;
    bool damaged;
    uint64_t size;
    int64_t file_count;
    int64_t expected_files; /* 0: completes by commit */
    int64_t world_size;
    bool replaces;
    struct strings tags; /* for a draft, those it will get */
    struct metrics metrics;
    json_t *meta;
    json_t *found;
    const char *saved_by;
    int64_t created_us;
    int64_t trashed_us;
    const char *trash_cause;
};

struct checkpoints {
    struct checkpoint *items;
    size_t count;
};

struct file {
    const char *path;
    int64_t blob_id;
    struct digest digest;
    uint64_t size;
    bool checked;
    bool damaged;
    const char *report; /* see formats.h; NULL if unchecked, or not asked for */
};

/* Sorted by path, in byte order. */
struct files {
    struct file *items;
    size_t count;
};
