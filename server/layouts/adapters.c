#include "server/layouts/adapters.h"

#include <string.h>

#include "common/json.h"
#include "common/names.h"

#define CACHED_REPO "models--"

enum {
    REVISION_MAX_BYTES = 256
};

bool hub_name_is_valid(struct hub_name name)
{
    AUTO_FREE char *owner = xstrdup(name.repo);
    char *slash = strchr(owner, '/');
    if (slash)
        *slash = '\0';
    size_t length = strlen(name.revision);
    return name_fits_hub(owner) && (!slash || name_fits_hub(slash + 1)) && length > 0 && length <= REVISION_MAX_BYTES &&
           !text_has_control(name.revision, length);
}

/* A model that was loaded from the Hub's cache has a path that ends in models--OWNER--NAME/snapshots/COMMIT. */
static struct hub_name from_cache_path(struct arena *arena, const char *path)
{
    struct strings parts = strings_split(arena, path, '/');
    if (parts.count < 3 || !text_equal(parts.items[parts.count - 2], "snapshots") ||
        !text_starts(parts.items[parts.count - 3], CACHED_REPO))
        return (struct hub_name){ 0 };
    const char *flat = parts.items[parts.count - 3] + strlen(CACHED_REPO);
    const char *dashes = strstr(flat, "--");
    return (struct hub_name){ dashes ? arena_printf(arena, "%.*s/%s", (int)(dashes - flat), flat, dashes + 2) : flat,
                              parts.items[parts.count - 1] };
}

struct hub_name layouts_adapter_base(struct arena *arena, const char *path, const char *report)
{
    if (!text_equal(path_base(path), "adapter_config.json"))
        return (struct hub_name){ 0 };
    const json_t *config = json_object_get(json_parse_stored(arena, report), "document");
    const char *model = json_member_text(config, "base_model_name_or_path");
    const char *revision = json_member_text(config, "revision");
    struct hub_name base = model ? from_cache_path(arena, model) : (struct hub_name){ 0 };
    if (!base.repo)
        base = (struct hub_name){ model, revision ? revision : "main" };
    return base.repo && hub_name_is_valid(base) ? base : (struct hub_name){ 0 };
}
