/* What a survey has found while it works. Only for this folder.
 *
 * Order: survey.c calls the functions below in the order given here, and stops after the first if the listing is
 * not yet complete. */
#pragma once

#include "server/layouts/listing.h"
#include "server/layouts/save_names.h"
#include "server/layouts/survey.h"

/* A file or a folder on the disk, and its path inside the checkpoint, which is "" for a folder that is all of it. */
struct save_part {
    const char *path;
    const char *as;
    bool is_folder;
};

/* What follows from the names of a save's files. Saves with the same names share it. */
struct contents {
    size_t count;
    bool has_tensors;
    bool has_arguments; /* those that the job was started with */
    bool is_remains;
    bool is_other; /* see `not_a_save` */
    const char *refusal;
    json_t *shape;
    size_t rank_files;   /* in the family with the most ranks; 0 if there is none for each process */
    const char *probe;   /* the file that may hold its step */
    const char *record;  /* the file that records its progress */
    const char *history; /* the file that holds the log up to its step */
    json_t *side_files;  /* the first of those that hold no tensors */
};

struct found_save {
    const char *path;
    const char *place; /* the folder that it is in */
    struct save_name name;
    bool is_folder;
    bool is_final;      /* the finished model, whose files lie loose in `place` */
    const char *marker; /* the name of a file beside it that says that it is unfinished */
    struct save_part *parts;
    size_t part_count;
    const struct contents *contents;
    const char *torn;
    json_t *metrics;
};

struct found_run {
    const char *home; /* the folder that holds its saves and logs */
    struct found_save **saves;
    size_t save_count;
    struct strings log_files;
    bool strong;        /* it has a save with tensors whose name has a number or a role */
    bool numbers_count; /* the bare numbers in its names count saves or epochs, as far as one can tell */
    json_t *logs;
};

struct finds {
    struct arena *arena;
    struct listing listing;
    const struct survey_question *question;
    struct found_save **saves;
    size_t save_count;
    struct strings log_files;
    struct strings latest_files;
    struct strings unfinished;
    struct strings entries;     /* every name that was looked at, in order */
    struct strings by_products; /* folders that are named like saves, and are none */
    json_t *plain_lists;        /* from the address of a list of names to whether none of them is like a save */
    json_t *contents;           /* from a digest of names to an index into `known` */
    struct contents **known;
    size_t judged_files;
    struct found_run *runs;
    size_t run_count;
};

/* survey_walk.c: goes through the folders, and asks for those that it lacks. */
void finds_walk(struct finds *finds);
/* survey_contents.c */
const struct contents *finds_contents(struct finds *finds, const struct found_save *save);
const struct contents *finds_contents_of(struct finds *finds, const json_t *paths);
/* survey_runs.c: sorts the saves and logs into runs. */
void finds_sort_into_runs(struct finds *finds);
/* survey_logs.c: says how each log is to be sent, and may ask for the start of some. */
void finds_align_logs(struct finds *finds, struct found_run *run);
/* survey_torn.c */
void finds_judge_saves(struct finds *finds, struct found_run *run);

/* Whether jobs give this name to the folder of their saves. */
bool folder_is_for_saves(const char *name);
bool file_is_log(const char *name);
/* A crash save, a copy or a save without a number says nothing about what the others should hold. */
bool save_sets_the_norm(const struct found_save *save);
