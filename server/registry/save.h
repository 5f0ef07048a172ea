/* Saving files whose bytes are stored: the step that a file upload, a tar and a manifest all end in.
 *
 * Order:  save_begin when the request arrives, save_check to refuse what can be refused before bytes move, save_files.
 * Crash:  save_files is one transaction, so a checkpoint appears whole or not at all. */
#pragma once

#include "server/registry/attempts.h"
#include "server/registry/lineage.h"
#include "server/registry/make_way.h"
#include "server/registry/staged.h"

enum save_mode {
    SAVE_WHOLE,   /* this request is the checkpoint */
    SAVE_COUNTED, /* a draft that completes with its Nth file */
    SAVE_DRAFT,   /* a draft that waits for commit */
    SAVE_APPEND,  /* late files for a complete checkpoint */
};

/* What a save says about its checkpoint besides the files. */
struct save_marks {
    struct metrics metrics;
    json_t *meta;
    struct strings tags;
    bool crash;
    bool extra;
    bool insists; /* a person asked, not a job that may be retrying late: a repeat too gets its tags, and is kept */
};

struct save_request {
    struct run_name name;
    struct ref ref;      /* a step, unless appending */
    const char *attempt; /* NULL: the job's */
    enum save_mode mode;
    int64_t file_count; /* for SAVE_COUNTED */
    bool lists_all;     /* a tar or a manifest: as SAVE_WHOLE it repeats only a checkpoint with no other files */
    bool replace;
    bool check;
    struct save_marks marks;
};

struct save {
    struct save_request request;
    struct run run; /* as it was at the beginning; it may not exist yet */
    struct attempt_ticket ticket;
    struct checkpoint base;      /* for SAVE_APPEND */
    const struct origin *origin; /* for a promotion */
};

struct saved {
    struct checkpoint checkpoint; /* perhaps still a draft */
    bool repeat;                  /* these files were there already */
    struct strings warnings;      /* for whoever saved */
    struct supersession superseded;
    struct strings paths; /* those that the request named */
};

MUST_CHECK enum rc save_begin(struct call *call, const struct save_request *request, struct save *out, struct err *err);
/* Takes no lock and changes nothing. `files` are those known so far. */
MUST_CHECK enum rc save_check(struct call *call, const struct save *save, const struct files *files, bool digests_known,
                              struct err *err);

/* The files are settled (file_set.h) and not empty. */
MUST_CHECK enum rc save_files(struct call *call, const struct save *save, struct staged_files staged, struct saved *out,
                              struct err *err);

/* Inside run_write, last in a save at a step: adds what whoever saved must hear about the job. */
MUST_CHECK enum rc saved_conclude(struct call *call, const struct run *run, struct saved *saved, struct err *err);
/* Tells whoever saved if the trash had to make way. */
void saved_warn_of_way(struct arena *arena, struct saved *saved, const struct way_made *made);
/* For the statistics, once the transaction has committed: one that is rolled back or retried must not count. */
void saved_count(const struct saved *saved);
MUST_CHECK enum rc save_marks_check(const struct save_marks *marks, struct err *err);
/* Sets RC_ATTEMPT_REQUIRED. */
enum rc save_needs_attempt(struct err *err);
