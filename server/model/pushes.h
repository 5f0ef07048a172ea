/* Branches and open pushes as plain structs. Migration 0020 explains the members. */
#pragma once

#include "server/model/registry.h"

#define MAIN_BRANCH "main"

struct branch {
    const char *name;    /* NULL: there is none */
    const char *head_id; /* NULL: the empty first commit */
};

struct branches {
    struct branch *items;
    size_t count;
};

/* What a commit says about itself. Only the summary is never NULL. */
struct commit_header {
    const char *summary;
    const char *description;
    const char *parent; /* the head's id, or its start */
};

/* The pushes of one token to one branch, which is all that links their requests. */
struct push_line {
    int64_t run_id;
    const char *branch;
    const char *pusher;
};

struct push {
    int64_t id; /* 0: there is none */
    struct run_name name;
    struct push_line line;
    const char *actor;
    const char *commit_id;
    struct commit_header header; /* its summary is NULL until the first commit */
    bool by_admin;
    bool awaits_more;
    bool parked;
    int64_t pending; /* paths that are announced and not committed */
    int64_t quiet_ms;
};

/* What shows that a commit belongs to an open push, besides the paths that it brings. */
struct push_clues {
    const struct files *files;
    const char *continues; /* the summary of its first part, or NULL */
    const char *gathers;   /* its summary, if its client commits files in any order; else NULL */
};

struct push_matches {
    const int64_t *ids;
    size_t count;
    bool announced; /* one of these pushes has announced one of the commit's files */
    bool expected;  /* and no later push has outrun it since */
};

struct push_ticket {
    int64_t run_id; /* 0: there is none, or it has expired */
    struct run_name name;
    const char *token_id; /* NULL: it was given out without a token */
};
