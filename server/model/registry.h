/* The registry's things as plain structs. Text and JSON live in the arena of the query that loaded them. */
#pragma once

#include "common/digest.h"
#include "common/json.h"
#include "common/text.h"
#include "server/model/attempts.h"
#include "server/model/events.h"
#include "server/model/run_filter.h"

/* What PATCH sets. NULL means "not set". */
struct run_settings {
    /* These two may hold megabytes, so they are loaded only to be shown or changed. */
    bool has_texts;
    json_t *config;
    const char *notes;

    const char *status;
    json_t *best;
    json_t *keep;
    json_t *allow_nan;
    json_t *stall_after_s;
};

struct project {
    int64_t id; /* 0: there is none */
    const char *name;
    struct run_settings settings;
    int64_t quota_bytes;         /* -1: none */
    int64_t quota_ceiling_bytes; /* what an admin of all projects set, or -1 */
    int64_t created_us;
    struct strings protected_tags; /* globs */
    int64_t deleted_us;            /* 0: not deleted */
};

static inline struct project project_absent(const char *name)
{
    return (struct project){ .name = name, .quota_bytes = -1, .quota_ceiling_bytes = -1 };
}

struct project_totals {
    int64_t runs;
    int64_t checkpoints;
    uint64_t size;
    int64_t updated_us;
};

struct run_name {
    const char *project;
    const char *run;
};

struct run_names {
    struct run_name *items;
    size_t count;
};

struct run {
    int64_t id; /* 0: there is none */
    const char *name;
    struct project project;
    struct run_settings own;
    struct run_settings settings; /* its own over its project's */
    int64_t checkpoint_count;     /* complete ones */
    uint64_t size;
    int64_t created_us;
    int64_t updated_us;
    int64_t trashed_us; /* 0: not trashed */
    bool versioned;
    json_t *parent;       /* a link (links.h), or NULL */
    const char *asked_as; /* the former name that it was found by, or NULL */
};

static inline struct run_settings run_effective_settings(const struct run *run)
{
    const struct run_settings *own = &run->own;
    const struct run_settings *defaults = &run->project.settings;
    return (struct run_settings){
        .config = own->config ? own->config : defaults->config,
        .notes = own->notes ? own->notes : defaults->notes,
        .status = own->status ? own->status : defaults->status,
        .best = own->best ? own->best : defaults->best,
        .keep = own->keep || run->versioned ? own->keep : defaults->keep,
        .allow_nan = own->allow_nan ? own->allow_nan : defaults->allow_nan,
        .stall_after_s = own->stall_after_s ? own->stall_after_s : defaults->stall_after_s,
    };
}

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

static inline json_t *metrics_to_json(const struct metrics *metrics)
{
    json_t *object = json_object();
    for (size_t i = 0; i < metrics->count; i++)
        json_object_set_new(object, metrics->names[i], json_from_double(metrics->values[i]));
    return object;
}

/* How grave the doubts about a checkpoint are. The numbers are stored. */
enum doubt_level {
    DOUBT_NONE,
    DOUBT_TOO_LITTLE_KNOWN,
    DOUBT_BAD_LOSS,   /* told from its metrics, and so never stored */
    DOUBT_WENT_WRONG, /* its tensors diverged, or has a doubt that the one before it had not */
    DOUBT_LOST_SOMETHING,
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
    bool extra;               /* of kind=extra: it stands beside the steps */
    bool visitor;             /* saved beside a running job */
    bool passed_over;         /* a visitor's, in a run that has something else */
    bool placed;              /* false once replaced or appended to */
    bool slim;                /* it has lost its optimizer */
    bool remnant;             /* it stands for the old id of a slim one: see registry/slim_record.h */
    const char *slimmed_from; /* of a slim one: the whole one's id. NULL in a promoted copy */
    const char *slimmed_to;   /* of that whole one, or its remnant: the slim one's id */
    bool abandoned;
    bool restored;
    bool nan;
    bool damaged;
    uint64_t size;
    int64_t file_count;
    int64_t expected_files; /* 0: completes by commit */
    int64_t world_size;
    bool replaces;
    int64_t root_pk; /* shared by a checkpoint and the results of appending to it */
    struct strings tags;
    struct strings sent_tags; /* what its saves asked for */
    struct metrics metrics;
    json_t *meta;
    json_t *found;
    json_t *doubts; /* about its files; NULL if there are none. checkpoint_doubts gives them all */
    enum doubt_level doubt_level;
    json_t *shape;  /* see layouts.h; set only on a draft that is completing */
    json_t *source; /* a link (links.h), or NULL */
    const char *saved_by;
    int64_t created_us;
    bool read_lately;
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

struct tag {
    const char *name;
    const char *id;
    int64_t step;
};

/* One change of what a tag names. An id is NULL where it named nothing. */
struct tag_move {
    int64_t number;
    int64_t at_us;
    const char *actor;
    const char *cause;
    const char *from_id;
    int64_t from_step;
    const char *to_id;
    int64_t to_step;
};

struct tag_moves {
    struct tag_move *items;
    size_t count;
};

/* Which checkpoints a list holds, and where its page starts. */
struct checkpoint_listing {
    const char *state; /* NULL: all */
    bool descending;
    int64_t limit;
    int64_t after_attempt_id; /* 0: from the start */
    int64_t after_step;
    int64_t after_pk;
};

enum run_order {
    RUNS_BY_CREATION,
    RUNS_BY_UPDATE,
    RUNS_BY_NAME,
};

/* Which runs a list holds, and where its page starts. */
struct run_listing {
    const char *project; /* NULL: all that the caller may read. The registry turns it into the next three */
    bool all_projects;
    const int64_t *project_ids;
    size_t project_count;
    const char *search; /* part of "project/run" or of the notes, in any case; NULL for all */
    struct run_filter filter;
    bool trashed;
    enum run_order order;
    bool descending;
    int64_t limit;
    int64_t after_id; /* 0: from the start */
    int64_t after_updated_us;
    const char *after_name;
};

/* A run in a list. */
struct run_summary {
    struct run run;
    const char *latest_id; /* NULL if there is no latest */
    int64_t latest_step;
    const char *activity; /* as in struct job; NULL without heartbeats */
};

/* What `best` means. */
struct best_rule {
    const char *metric; /* NULL: val_loss, else eval_loss */
    bool highest;
};

/* What a sweep of the trash removed. */
struct expired {
    int64_t runs;
    int64_t checkpoints;
    int64_t drafts;
};
