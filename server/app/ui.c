/* Serves the web UI from the files built into the binary. They hold no data, so they need no token. */
#include <string.h>
#include <xxhash.h>

#include "common/assets.h"
#include "server/app/features.h"
#include "server/http/reply.h"

extern const struct asset web_assets[];

/* Nothing inline and nothing from elsewhere: markup that slipped into a page could neither run nor call out. */
static const char content_security_policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

static const char *content_type_of(const char *name)
{
    static const struct {
        const char *suffix, *type;
    } types[] = {
        { ".html", "text/html; charset=utf-8" },
        { ".js", "text/javascript; charset=utf-8" },
        { ".css", "text/css; charset=utf-8" },
        { ".svg", "image/svg+xml" },
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (text_ends(name, types[i].suffix))
            return types[i].type;
    }
    return "text/plain; charset=utf-8";
}

/* Browsers revalidate on each load, so an upgraded server never runs beside an old script. */
static enum rc reply_asset(struct request *req, const char *name, struct err *err)
{
    const struct asset *asset = asset_find(web_assets, name);
    if (!asset) {
        err_set(err, RC_NOT_FOUND, "the web UI has no such file");
        return err_hint(err, "Open %s/ui/ in a browser.", req->base_url);
    }
    const char *etag = arena_printf(req->arena, "\"%016llx\"", (unsigned long long)XXH64(asset->data, asset->size, 0));
    const char *known = request_header(req, "If-None-Match");
    reply_header(req, "ETag", "%s", etag);
    reply_header(req, "Content-Security-Policy", "%s", content_security_policy);
    reply_header(req, "Referrer-Policy", "same-origin");
    if (known && strstr(known, etag))
        return reply_empty(req, 304);
    return reply_bytes(req, 200, content_type_of(name), asset->data, asset->size);
}

static enum rc get_asset(struct request *req, struct err *err)
{
    return reply_asset(req, request_param(req, "name"), err);
}

/* Every view is the same document, whose script reads the URL. */
static enum rc get_page(struct request *req, struct err *err)
{
    return reply_asset(req, "index.html", err);
}

static enum rc redirect_to_ui(struct request *req, struct err *err)
{
    (void)err;
    reply_header(req, "Location", "/ui/");
    return reply_empty(req, 302);
}

static const struct route routes[] = {
    { .method = "GET", .path = "/", .scope = SCOPE_PUBLIC, .query = "*", .handle = redirect_to_ui },
    { .method = "GET", .path = "/ui", .scope = SCOPE_PUBLIC, .query = "*", .handle = redirect_to_ui },
    { .method = "GET", .path = "/ui/assets/{name...}", .scope = SCOPE_PUBLIC, .handle = get_asset },
    { .method = "GET", .path = "/ui/{view...}", .scope = SCOPE_PUBLIC, .query = "*", .handle = get_page },
    { 0 },
};

static enum rc ui_start(struct app *app, struct err *err)
{
    (void)err;
    app_add_routes(app, (struct route_table){ .routes = routes });
    return RC_OK;
}

const struct feature ui_feature = {
    .name = "ui",
    .start = ui_start,
};
