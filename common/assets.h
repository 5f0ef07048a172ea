/* Files built into the binary by scripts/embed. Each table is sorted by name and ends with a NULL name. */
#pragma once

#include "common/base.h"

struct asset {
    const char *name; /* the file's base name; in the web UI, its path below web/src */
    const char *data; /* NUL-terminated */
    size_t size;
};

const struct asset *asset_find(const struct asset *table, const char *name);
