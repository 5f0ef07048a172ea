/* Curves as plain structs. Migration 0003 explains how they are stored. */
#pragma once

#include "common/base.h"

/* Steps are never negative, so this one marks "none". */
enum {
    NO_STEP = -1
};

struct point {
    int64_t step;
    double value;
    int64_t time_us;
};

/* A stretch of one curve in one attempt. `min` and `max` are of finite values; `odd` is the first other one. */
struct chunk {
    int64_t curve_id;
    int64_t attempt_id;
    size_t count;
    struct point first;
    struct point last;
    struct point min;
    struct point max;
    struct point odd;
    struct point *points; /* NULL until loaded */
    size_t stretch;       /* which of the stretches that it was looked for in holds it */
};

struct chunks {
    struct chunk *items;
    size_t count;
};

/* Steps `from` to `to`, both included, of one attempt. */
struct stretch {
    int64_t attempt_id;
    int64_t from;
    int64_t to;
    int64_t rank; /* where stretches that are read together share a step, the lowest wins */
};

struct stretches {
    struct stretch *items;
    size_t count;
};

/* `min` and `max` are NaN while there is no finite value. */
struct curve_summary {
    int64_t count;
    int64_t last_step;
    double last;
    double min;
    double max;
};

struct curve {
    int64_t id; /* 0: there is none */
    int64_t run_id;
    const char *name;
    struct curve_summary summary;
    /* The summary of the live points before `base_step`, so that a change after it need not read them. 0: none. */
    int64_t base_step;
    struct curve_summary base;
};

struct curves {
    struct curve *items;
    size_t count;
};

/* Who wins a step that two attempts have a live point at. The numbers are stored. */
enum span_tier {
    TIER_BESIDE_JOB, /* the newest first */
    TIER_DESCENT,    /* the oldest first, as in the next */
    TIER_REST,
};

/* How an attempt's points show on the run's curves. */
struct showing {
    int64_t hidden_from; /* none shows from this step on; or NO_STEP */
    enum span_tier tier;
    bool takes_names; /* it replaces older attempts from its first step on, on its own curves alone */
    bool spare;       /* it shows only on curves that no other kind of attempt has */
};

/* The steps at which an attempt has points. */
struct span {
    int64_t attempt_id;
    const char *attempt;
    int64_t first_step;
    int64_t last_step;
    struct showing showing;
};

struct spans {
    struct span *items;
    size_t count;
};

/* What one attempt has of one curve. */
struct layer {
    int64_t curve_id;
    struct stretch points; /* from its first to its last */
    int64_t hidden_from;   /* or NO_STEP */
    bool may_flip;         /* it is spare, and would show or hide if one other layer went or came */
};

struct layers {
    struct layer *items;
    size_t count;
};

/* The part that is not hidden. It ends before it starts if there is none. */
static inline struct stretch layer_shown(const struct layer *layer)
{
    struct stretch shown = layer->points;
    if (layer->hidden_from != NO_STEP && layer->hidden_from <= shown.to)
        shown.to = layer->hidden_from - 1;
    return shown;
}

/* A point that a write sets or removes. */
struct edit {
    struct curve *curve;
    struct point point;
    bool remove;
    bool keeps_time;     /* its time is only that of arrival, so an equal point that is already there stays */
    struct point before; /* what was there, once the edit is applied; its step is NO_STEP if nothing was */
};
