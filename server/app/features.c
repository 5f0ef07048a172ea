#include "server/app/features.h"

const struct feature *const all_features[] = {
#define FEATURE(name) &name##_feature,
#include "server/app/features.def"
#undef FEATURE
    NULL,
};

void app_add_routes(struct app *app, struct route_table table)
{
    struct http_config *http = &app->http;
    http->tables = arena_grow(app->arena, http->tables, http->table_count, sizeof table);
    http->tables[http->table_count++] = table;
}

const char *app_data_path(struct app *app, const char *name)
{
    return arena_printf(app->arena, "%s/%s", app->settings.data_dir, name);
}
