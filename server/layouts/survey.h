/* Finds the runs, saves and logs in a training job's folder, for `ckpt import` and `ckpt watch`. Pure functions.
 *
 * The caller has the folder, and the table of layouts is here. So a survey is a conversation: the caller sends what it
 * has listed so far, and is told either what else to list and read, or what the folder holds. The members of both are
 * described in server/api/schemas/survey.json. */
#pragma once

#include "common/json.h"
#include "common/memory_grant.h"

struct survey_question {
    json_t *folders;
    json_t *texts;   /* may be NULL, like `earlier` */
    json_t *earlier; /* the last saves that were imported, which the job may have deleted since */
    int64_t ranks;   /* 0: as many as a save's neighbours have */
    struct memory_grant memory;
};

/* The arena owns the answer. RC_TOO_LARGE past the limits in listing.h, and RC_BAD_REQUEST for a malformed listing. */
MUST_CHECK enum rc layouts_survey(struct arena *arena, const struct survey_question *question, json_t **out,
                                  struct err *err);

/* The step in the name of one file or folder, or -1. */
int64_t layouts_step_in_name(const char *name, bool is_folder);
/* The one of a save's paths, which is a list of strings, that records its progress; NULL if none does. */
const char *layouts_progress_file(const json_t *paths);

/* The start and the end of a file, one after the other in `bytes`. They are the whole file if `length` is `size`. */
struct file_ends {
    const char *path;
    uint64_t size;
    const char *bytes;
    size_t length;
    size_t head_length;
};

/* {"damage", "head", "best"}: what the readers can tell from that much. The arena owns it. */
json_t *layouts_judge_ends(struct arena *arena, const struct file_ends *ends);
