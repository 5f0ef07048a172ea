/* The patterns in the table of layouts. A list of them is separated by spaces.
 *
 * A pattern matches the end of a path, from the start of a name. `*` is any text without a slash, and as little as will
 * do. `{stem}` is the same, and is remembered. The other words in braces are a whole run of digits, of which all but
 * `{n}` are remembered. Files that differ only in `{any}` are counted as one family. */
#pragma once

#include "common/text.h"

enum slot {
    SLOT_STEM,
    SLOT_RANK,
    SLOT_WORLD,
    SLOT_STEP,
    SLOT_EPOCH,
    SLOT_ANY,
    SLOT_COUNT,
};

struct match {
    size_t folder_length; /* of the part of the path before the match, with its slash */
    struct span {
        const char *text; /* in the path; NULL if the pattern has no such slot */
        size_t length;
    } slots[SLOT_COUNT];
};

/* The first of the patterns that matches counts. `patterns` and `out` may be NULL. */
bool pattern_match(const char *patterns, const char *path, struct match *out);
/* The number in a slot; -1 if the pattern has none, or if it is too large. */
int64_t match_number(const struct match *match, enum slot slot);
/* The pattern with what `match` remembered in place of its slots. */
char *pattern_fill(struct arena *arena, const char *pattern, const struct match *match);
