/* The files of one checkpoint while they are being judged. Only for this folder.
 *
 * Order: judge_set.c takes each file through member_read, and then runs the checks in the order given here. A check
 * that finds proof refuses, and the rest still run. */
#pragma once

#include "server/formats/tensor.h"
#include "server/layouts/found.h"
#include "server/layouts/layouts.h"
#include "server/layouts/table.h"

enum {
    MAX_LISTED_MISSING = 100
};

#define SEND_ALL_HINT                                                                                                  \
    "Send every shard with it: the whole folder as a tar, or each file with the same attempt= and with files=N or "    \
    "draft=1."

/* Where a file holds NaN, or +Inf, in rising order of harm. */
enum fault_place {
    FAULT_NOWHERE,
    FAULT_IN_RECORD,
    FAULT_IN_UNCLEAR,
    FAULT_IN_STATE,
};

/* What is kept of a file's report. */
struct member {
    const char *path;
    uint64_t size;
    const char *report;
    bool judged;               /* false if it was stored with check=0, so that nothing may be refused on its account */
    enum file_role named_role; /* by the table, or by a word in its name */
    bool named_by_table;
    unsigned roles;     /* bit N for file_role N, by its name and its content */
    bool has_tensors;   /* some that have elements were seen, or its name promises them and it could not be read */
    bool plain_weights; /* it has a tensor that is plainly a weight */
    bool unread;        /* its tensors are not known */
    bool hollow;        /* most of what should be its weights are empty */
    bool per_rank;
    json_t *counts; /* see formats/facts.h */
    enum fault_place nan;
    enum fault_place infinity;
};

struct set {
    struct arena *arena;
    struct member *members; /* sorted by path */
    size_t count;
    bool names_only;
    const struct layout **layouts; /* the rows that apply */
    size_t layout_count;
    struct found *found;
    json_t *doubts;
    json_t *shape;
    struct err *refusal; /* the first; its code is RC_OK until then */
};

/* judge_set.c: finds the rows that apply, and reads each member. The arena owns the result. */
struct set set_read(struct arena *arena, const struct layout_file *files, size_t count, bool names_only,
                    struct err *refusal);

/* `folder` is the first `folder_length` bytes of a path. NULL if there is no such file. */
struct member *set_find(const struct set *set, const char *folder, size_t folder_length, const char *name);
/* The files below that folder are those from the result up to `*out_end`. */
struct member *set_below(const struct set *set, const char *folder, size_t folder_length, struct member **out_end);
/* Each keeps the first. `missing` is a list of paths or NULL, and is taken over. */
void set_refuse(struct set *set, json_t *missing, const char *hint, const char *format, ...) PRINTF_LIKE(4, 5);
/* A sign that the save is unfinished, short of proof. Saves that have the same `kind` have the same flaw. */
void set_note_flaw(struct set *set, const char *kind, const char *format, ...) PRINTF_LIKE(3, 4);

/* member.c: the roles of one file, and the doubts about it alone. */
void member_read(struct set *set, struct member *member, const json_t *report);
/* What the words of a file's name, less its ending, say that it holds. */
enum tensor_role file_name_role(const char *path);
/* shard_lists.c: the files that an index or a DCP's metadata names. */
void check_shard_list(struct set *set, const struct member *list, const json_t *report);
/* finish.c: the files that mark a save as finished or unfinished. */
void check_finished(struct set *set);
/* parts.c: the files named N-of-M. */
void check_parts(struct set *set);
/* ranks.c: the files of which each rank writes one. */
void check_ranks(struct set *set);
/* health.c: NaN, +Inf and empty weights. True if the weights or the optimizer hold NaN. */
bool check_health(struct set *set);

/* shape.c. `family` names the files, with # for the rank. */
json_t *shape_new(struct arena *arena, const struct member *members, size_t count);
void shape_note_ranks(json_t *shape, unsigned roles, const char *family, size_t ranks);

/* The file that a loader opens in place of the shards or the index of `whole`, such as "model.safetensors", or NULL. */
const struct member *set_loaded_instead(const struct set *set, const char *whole);

struct stand_in {
    const char *kind; /* as in the report */
    const char *what;
    const char *hint;
};

/* NULL unless the file is a pointer or a web page. */
const struct stand_in *stand_in_of(const json_t *report);
