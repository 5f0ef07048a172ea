/* Groups the files of a checkpoint whose names differ only in one number: a rank, or the N of N-of-M. */
#pragma once

#include "server/layouts/set.h"

struct numbered_file {
    struct member *member;
    const char *family; /* the path with # in place of the number */
    struct span digits;
    int64_t number;
    int64_t total; /* how many the name says there are, or -1 */
};

struct family {
    const struct numbered_file *files; /* by number; several may have the same */
    size_t count;
    size_t distinct;
    bool judged; /* one of them was checked */
};

/* Sorts the files, and returns their families in the order of their names. */
struct family *families_group(struct arena *arena, struct numbered_file *files, size_t count, size_t *out_count);
/* How many of the `total` numbers from `first` on the family lacks. `out_paths` gets some, and the caller owns it. */
int64_t family_lacks(const struct family *family, int64_t first, int64_t total, json_t **out_paths);
