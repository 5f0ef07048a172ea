/* Choosing files by `include` and `exclude`, for downloads, pins and `ckpt pull`. docs/reference/loading.md gives the
 * rules, and clients/python/ckpt/_patterns.py follows them too. */
#pragma once

#include "common/text.h"

/* Whether the pattern matches the path, or a folder that the path is in. */
bool pattern_selects(const char *pattern, const char *path);
/* The patterns that count: an empty one is as if it had not been given. */
struct strings patterns_given(struct arena *arena, const struct strings *patterns);

struct file_filter {
    struct strings include;
    struct strings exclude;
};

struct file_filter file_filter_new(struct arena *arena, struct strings include, struct strings exclude);
bool file_filter_passes(const struct file_filter *filter, const char *path);
