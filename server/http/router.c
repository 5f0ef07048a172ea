#include "server/http/router.h"

#include <string.h>

/* Suggestions cost time that grows with the square of the length. */
enum {
    SUGGEST_MAX_BYTES = 300
};

static bool is_wildcard(const char *pattern)
{
    return pattern[0] == '{';
}

static bool is_rest(const char *pattern)
{
    return text_ends(pattern, "...}");
}

static struct strings split_pattern(struct arena *arena, const char *path)
{
    struct strings segments = strings_split(arena, path, '/');
    if (text_ends(path, "/"))
        strings_add(arena, &segments, "");
    return segments;
}

struct router router_build(struct arena *arena, const struct route_table *tables, size_t table_count)
{
    struct router router = { 0 };
    for (size_t i = 0; i < table_count; i++) {
        for (const struct route *route = tables[i].routes; route->method; route++) {
            router.entries = arena_grow(arena, router.entries, router.count, sizeof *router.entries);
            router.entries[router.count++] = (struct router_entry){
                .route = route,
                .table = &tables[i],
                .segments = split_pattern(arena, route->path),
                .query = strings_split(arena, route->query ? route->query : "", ' '),
            };
        }
    }
    return router;
}

static bool path_matches(const struct strings *pattern, const struct strings *segments)
{
    if (is_wildcard(pattern->items[0]) && text_equal(segments->items[0], "v1"))
        return false;
    for (size_t i = 0; i < pattern->count; i++) {
        const char *wanted = pattern->items[i];
        if (is_wildcard(wanted) && is_rest(wanted))
            return true;
        if (i == segments->count)
            return false;
        if (is_wildcard(wanted) ? !*segments->items[i] : strcmp(wanted, segments->items[i]) != 0)
            return false;
    }
    return pattern->count == segments->count;
}

const struct router_entry *router_find(const struct router *router, const char *method, const struct strings *segments)
{
    bool head = text_equal(method, "HEAD");
    for (size_t i = 0; i < router->count; i++) {
        const struct router_entry *entry = &router->entries[i];
        const char *offered = entry->route->method;
        if ((text_equal(offered, method) || (head && text_equal(offered, "GET"))) &&
            path_matches(&entry->segments, segments))
            return entry;
    }
    return NULL;
}

static const char *join(struct arena *arena, const struct strings *list, size_t from, const char *separator)
{
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = from; i < list->count; i++)
        buf_printf(&text, "%s%s", i > from ? separator : "", list->items[i]);
    return arena_strdup(arena, buf_text(&text));
}

const char *router_param(const struct router_entry *entry, struct arena *arena, const struct strings *segments,
                         const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < entry->segments.count; i++) {
        const char *pattern = entry->segments.items[i];
        if (!is_wildcard(pattern) || strncmp(pattern + 1, name, length) != 0)
            continue;
        if (text_equal(pattern + 1 + length, "}"))
            return segments->items[i];
        if (text_equal(pattern + 1 + length, "...}"))
            return join(arena, segments, i, "/");
    }
    return NULL;
}

static struct strings allowed_methods(const struct router *router, struct arena *arena, const struct strings *segments)
{
    static const char *const methods[] = { "GET", "HEAD", "PUT", "POST", "PATCH", "DELETE" };
    struct strings allowed = { 0 };
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (router_find(router, methods[i], segments))
            strings_add(arena, &allowed, methods[i]);
    }
    return allowed;
}

/* The row's path with the request's own words in place of its wildcards. */
static const char *fill_in(struct arena *arena, const struct strings *pattern, const struct strings *segments)
{
    struct strings filled = { 0 };
    for (size_t i = 0; i < pattern->count; i++) {
        const char *word = pattern->items[i];
        if (is_wildcard(word) && i < segments->count)
            word = is_rest(word) ? join(arena, segments, i, "/") : segments->items[i];
        strings_add(arena, &filled, word);
    }
    return join(arena, &filled, 0, "/");
}

/* The documented row of this method whose path is closest, or NULL. */
static const struct route *nearest_route(const struct router *router, struct arena *arena, const char *method,
                                         const struct strings *segments)
{
    const char *path = join(arena, segments, 0, "/");
    if (strlen(path) > SUGGEST_MAX_BYTES)
        return NULL;

    const struct route **routes = ARENA_NEW(arena, const struct route *, router->count);
    struct strings paths = { 0 };
    for (size_t i = 0; i < router->count; i++) {
        const struct router_entry *entry = &router->entries[i];
        if (!entry->route->summary || !text_equal(entry->route->method, method) ||
            is_wildcard(entry->segments.items[0]))
            continue;
        routes[paths.count] = entry->route;
        strings_add(arena, &paths, fill_in(arena, &entry->segments, segments));
    }
    const char *nearest = text_nearest(path, paths.items, paths.count);
    for (size_t i = 0; i < paths.count; i++) {
        if (paths.items[i] == nearest)
            return routes[i];
    }
    return NULL;
}

static enum rc explain_no_route(const struct router *router, struct arena *arena, const char *method,
                                const struct strings *segments, struct err *err)
{
    err_set(err, RC_NO_ROUTE, "there is no route /%.*s", SUGGEST_MAX_BYTES, join(arena, segments, 0, "/"));
    const char *empty = "";
    if (segments->count > 1 && strings_contain(segments, ""))
        empty = "The path has an empty part: a stray `/`, or a shell variable that is not set. ";
    const struct route *nearest = nearest_route(router, arena, text_equal(method, "HEAD") ? "GET" : method, segments);
    if (!nearest)
        return err_hint(err, "%sGET /openapi.json lists the routes.", empty);
    return err_hint(err, "%sThe nearest route is %s %s. GET /openapi.json lists them all.", empty, nearest->method,
                    nearest->path);
}

enum rc router_explain(const struct router *router, struct arena *arena, const char *method,
                       const struct strings *segments, const char **out_allow, struct err *err)
{
    struct strings allowed = allowed_methods(router, arena, segments);
    if (allowed.count == 0)
        return explain_no_route(router, arena, method, segments, err);

    *out_allow = join(arena, &allowed, 0, ", ");
    err_set(err, RC_BAD_METHOD, "this path takes %s, not %.32s", *out_allow, method);
    const struct router_entry *put = router_find(router, "PUT", segments);
    if (put && put->route->body == BODY_STREAM && text_equal(method, "POST"))
        return err_hint(err, "Upload with PUT: curl -T FILE URL");
    const char *usual = allowed.items[0];
    for (size_t i = 0; i < allowed.count && !text_equal(method, "GET"); i++) {
        if (text_starts(allowed.items[i], "P"))
            usual = allowed.items[i];
    }
    return err_hint(err, "Name the method, as in: curl -X %s URL", usual);
}
