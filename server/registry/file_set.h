/* The rules for the files of one checkpoint, as a set. */
#pragma once

#include "server/registry/registry.h"

void file_set_add(struct arena *arena, struct files *set, struct file file);
/* By path. */
void file_set_sort(struct files *set);
/* Sorts, and drops exact repeats. Refuses a path that has two contents or is also a folder. */
MUST_CHECK enum rc file_set_settle(struct arena *arena, struct files *set, struct err *err);
/* In a sorted set; NULL if absent. */
const struct file *file_set_find(const struct files *set, const char *path);
/* In the order of the files. */
const struct digest *file_set_digests(struct arena *arena, const struct files *set);
MUST_CHECK enum rc file_set_check_count(const struct registry *registry, uint64_t count, struct err *err);

/* How the files of a request relate to those that a checkpoint has. */
struct file_difference {
    struct files added;  /* at paths that it lacks */
    const char *changed; /* the first path where it has other bytes, or NULL */
    bool none;           /* it has them all */
};

/* Without `digests_known`, a file that could be the same counts as the same. */
MUST_CHECK enum rc file_set_compare(struct call *call, const struct checkpoint *checkpoint, const struct files *set,
                                    bool digests_known, struct file_difference *out, struct err *err);
/* Refuses additions that would make a path of the checkpoint another's folder, or take it past the limit. */
MUST_CHECK enum rc file_set_check_fit(struct call *call, const struct checkpoint *checkpoint, const struct files *added,
                                      struct err *err);
