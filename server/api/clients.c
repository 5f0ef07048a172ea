/* The Python package's wheel, which is built into the binary, and a page that leads pip to it. Like the web UI, they
 * hold no data, so they need no token. */
#include "common/assets.h"
#include "common/digest.h"
#include "server/api/routes.h"
#include "server/http/reply.h"

extern const struct asset client_assets[];

/* pip checks a download against the digest in its link. */
static enum rc list_clients(struct request *req, struct err *err)
{
    (void)err;
    AUTO_BUF struct buf page = { 0 };
    buf_printf(&page, "<!DOCTYPE html>\n<title>Clients of ckptd</title>\n");
    for (const struct asset *file = client_assets; file->name; file++) {
        struct digest digest = digest_of(file->data, file->size);
        buf_printf(&page, "<a href=\"/v1/clients/%s#sha256=%s\">%s</a>\n", file->name, DIGEST_HEX(&digest), file->name);
    }
    return reply_bytes(req, 200, "text/html; charset=utf-8", page.data, page.length);
}

static enum rc get_client(struct request *req, struct err *err)
{
    const struct asset *file = asset_find(client_assets, request_param(req, "file"));
    if (file)
        return reply_bytes(req, 200, "application/octet-stream", file->data, file->size);
    err_set(err, RC_NOT_FOUND, "this server offers only %s", client_assets[0].name);
    return err_hint(err, "pip install --no-index --find-links %s/v1/clients/ ckpt", req->base_url);
}

const struct route api_client_routes[] = {
    { .method = "GET",
      .path = "/v1/clients/",
      .scope = SCOPE_PUBLIC,
      .handle = list_clients,
      .summary = "List the Python package's wheel, as a page for `pip install --find-links`",
      .returns = "200:text" },
    { .method = "GET",
      .path = "/v1/clients/{file}",
      .scope = SCOPE_PUBLIC,
      .handle = get_client,
      .summary = "Download the Python package's wheel",
      .returns = "200:bytes" },
    { 0 },
};
