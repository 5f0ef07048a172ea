/* Completing a draft that waits for it: by one request after a barrier, or by one request from each rank. */
#pragma once

#include "server/registry/save.h"

struct commit_request {
    struct run_name name;
    int64_t step;
    const char *attempt;
    int64_t file_count;   /* how many files there must be; 0: not said */
    struct strings paths; /* files that must be there */
    bool lists_paths;     /* it gave a list, if only an empty one */
    int64_t rank;         /* -1 without ranks */
    int64_t world_size;   /* 0 without ranks */
    struct save_marks marks;
};

/* The result is still a draft while ranks are missing. */
MUST_CHECK enum rc commit_draft(struct call *call, const struct commit_request *request, struct saved *out,
                                struct err *err);
