/* The base model that a PEFT adapter names. */
#pragma once

#include "common/arena.h"

struct hub_name {
    const char *repo; /* "NAME" or "OWNER/NAME" */
    const char *revision;
};

bool hub_name_is_valid(struct hub_name name);
/* `repo` is NULL unless this is an adapter's config, and it names a repo and not just a folder. */
struct hub_name layouts_adapter_base(struct arena *arena, const char *path, const char *report);
