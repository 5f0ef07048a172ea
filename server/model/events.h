/* Events as plain structs. */
#pragma once

#include "common/json.h"
#include "common/text.h"

/* In place of a project. Only a token or webhook that covers all projects has a glob that matches it. */
#define EVENT_OF_REGISTRY ""

struct event {
    int64_t id; /* its position in commit order: the API's `seq` */
    int64_t at_us;
    const char *project;
    const char *run;
    const char *actor;
    const char *action;
    const char *checkpoint_id;
    int64_t step; /* -1 unless it is about a checkpoint or draft */
    const char *detail;
    json_t *data; /* an object whose members depend on the action; or NULL */
};

/* Which of a project's events a list holds, newest first. */
struct event_listing {
    const char *run;        /* NULL: all */
    struct strings actions; /* empty: all */
    int64_t before_id;      /* 0: from the newest */
    int64_t limit;
};

/* Which events a follower wants. */
struct event_filter {
    const char *project;    /* NULL: all */
    const char *run;        /* NULL: all */
    struct strings actions; /* empty: all */
};

struct events {
    struct event *items;
    size_t count;
};
