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
};

struct curves {
    struct curve *items;
    size_t count;
};

/* The steps at which an attempt has points. */
struct span {
    int64_t attempt_id;
    const char *attempt;
    int64_t first_step;
    int64_t last_step;
    int64_t hidden_from; /* later attempts replace it from this step on; or NO_STEP */
};

struct spans {
    struct span *items;
    size_t count;
};

/* A point that a write sets or removes. */
struct edit {
    struct curve *curve;
    struct point point;
    bool remove;
    bool keeps_time;     /* its time is only that of arrival, so an equal point that is already there stays */
    struct point before; /* what was there, once the edit is applied; its step is NO_STEP if nothing was */
};
