/* What the name of a file promises about its content. */
#pragma once

#include "common/base.h"

struct promise {
    const char *names;   /* patterns (pattern.h) */
    const char *formats; /* those that keep it, as reports name them, between spaces. NULL: none is read here */
    bool of_tensors;
};

/* NULL if the name promises nothing, or is NULL. */
const struct promise *promise_of(const char *path);
bool promise_allows(const struct promise *promise, const char *format);
/* Whether a file of this name is likely to hold tensors, as any `.bin` is. */
bool name_suggests_tensors(const char *path);
/* Whether a file or folder has a name that writers use until they have finished. */
bool name_is_temporary(const char *name);
