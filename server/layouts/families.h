/* Tells which files of a checkpoint hold the model's weights. */
#pragma once

#include "common/text.h"

/* Files that belong together: the numbered parts of one model, or one file alone. */
struct model_family {
    const char *pattern; /* a glob for them; the path itself if there is one */
    size_t *members;     /* indexes into `paths` */
    size_t count;
};

struct model_families {
    struct model_family *items; /* the likeliest first; bounded */
    size_t count;
    size_t likeliest; /* how many are equally likely: 1 if the choice is clear */
};

/* `paths` are the files that hold weights by their content; NULL entries are passed over. */
struct model_families layouts_find_families(struct arena *arena, const char *const *paths, size_t count);
/* True if its name says that it is an optimizer's, a scheduler's or the like. */
bool layouts_is_side_file(const char *path);
