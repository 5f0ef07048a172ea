/* What a survey's caller has listed and read of a folder so far, and what it is still to be asked for.
 *
 * Paths start at the surveyed folder, whose own is "". Among a folder's names, those of folders end with a slash. */
#pragma once

#include "common/json.h"
#include "common/memory_grant.h"
#include "common/text.h"

enum {
    LISTING_MOST_NAMES = 4000000,  /* in all folders together */
    LISTING_MOST_JUDGED = 1000000, /* files in saves; saves with the same names count once */
    LISTING_MOST_IN_SAVE = 200000,
    LISTING_MOST_SAVES = 100000,
    LISTING_MOST_ENTRIES = 1200000, /* names outside the saves' own folders */
};

enum listing_way {
    LISTING_ALL,    /* the folder is a save, or is known to hold saves */
    LISTING_SEARCH, /* it may be anything, so the caller may give up on it */
};

struct listing {
    struct arena *arena;
    const json_t *folders;
    const json_t *texts;
    json_t *wanted; /* {"list", "search", "read"} */
    json_t *asked;  /* the set of paths in those */
    json_t *unsearched;
    size_t names_read;   /* a folder counts each time that it is gone through */
    uint64_t path_bytes; /* of the paths that have been made from its names */
    const char *excess;  /* the first limit that was passed, in words */

    /* A few folders that share their names can amount to any number of saves, so memory is counted as it is taken. */
    struct memory_grant memory;
    int64_t taken_before_bytes;
    uint64_t claimed_bytes;
    struct err *refusal; /* of a claim, which also sets `excess`; or NULL */
};

MUST_CHECK enum rc listing_start(struct listing *listing, struct arena *arena, json_t *folders, const json_t *texts,
                                 struct memory_grant memory, struct err *err);
/* NULL if the caller could not list the folder, or has yet to, or if a limit has been passed. */
const json_t *listing_names(struct listing *listing, const char *folder, enum listing_way way);
/* The first lines of a file, or all of them for 0. NULL until the caller has read them. */
const char *listing_text(struct listing *listing, const char *path, int lines);
bool listing_wants_more(const struct listing *listing);
/* Claims what the survey has taken so far, and `more_bytes`. Every listing_limit does so too. */
void listing_claim(struct listing *listing, uint64_t more_bytes);
void listing_limit(struct listing *listing, size_t count, size_t most, const char *what);

const char *listing_name_at(const json_t *names, size_t index);
bool listing_is_folder(const char *name);
/* The path of a name in a folder, without a closing slash. */
const char *listing_path(struct listing *listing, struct arena *arena, const char *folder, const char *name);
const char *listing_parent(struct arena *arena, const char *path);
/* The first file among the names that matches, or NULL. */
const char *listing_first_match(const json_t *names, const char *patterns);
