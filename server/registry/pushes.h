/* Pushes: uploads through the Hub's API, each of which becomes one version, or one commit of a branch.
 *
 * A client announces its paths in preuploads, sends the bytes, and commits them. It may cut one push into several
 * commits, and marks none as the last. So the commits gather in an open push, which no reader sees, until every path
 * that was announced has come (push_ending.h). A commit goes on with the newest preupload that named its paths, so what
 * a killed push left behind neither holds up the next nor mixes into it. */
#pragma once

#include "server/model/pushes.h"
#include "server/registry/registry.h"

struct push_target {
    struct run_name name;
    const char *revision;
};

/* What tells the pushes of one client from those of others. */
const char *push_pusher(const struct caller *caller);

/* The run, if the caller may push there. `out->id` is 0 if it does not exist yet. */
MUST_CHECK enum rc repo_find(struct call *call, struct run_name name, struct run *out, struct err *err);
/* Makes a versioned run in a project that exists. */
MUST_CHECK enum rc repo_create(struct call *call, struct run_name name, bool *out_existed, struct err *err);
/* Refuses what no commit to the target could get past. Changes nothing, and the run need not exist yet. */
MUST_CHECK enum rc push_check(struct call *call, struct push_target target, struct run *out, const char **out_branch,
                              struct err *err);
/* `files` have sizes, and paths that have passed path_check. `named` counts those that are to be ignored too. */
MUST_CHECK enum rc push_announce(struct call *call, struct push_target target, const struct files *files, size_t named,
                                 struct err *err);
/* The caller has gone on to something else, so its pushes that wait only for a further preupload are over. */
MUST_CHECK enum rc pushes_conclude(struct call *call, struct run_name name, struct err *err);

enum change_kind {
    CHANGE_PUT,
    CHANGE_COPY, /* like a put, but no preupload announces it */
    CHANGE_DELETE_FILE,
    CHANGE_DELETE_FOLDER,
};

struct change {
    enum change_kind kind;
    struct file file; /* its path; and for the first two kinds its digest, and its size or SIZE_UNKNOWN */
};

struct hub_commit {
    struct commit_header header;
    struct change *changes; /* in the order in which they apply */
    size_t count;
};

/* The project must have the bytes. `*out_id` is the id that the push's checkpoint has, or will have. */
MUST_CHECK enum rc push_commit(struct call *call, struct push_target target, const struct hub_commit *commit,
                               const char **out_id, struct err *err);
