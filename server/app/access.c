/* Who may do what. */
#include "server/api/access.h"

#include "common/log.h"
#include "server/api/identify.h"
#include "server/app/features.h"

static const char *auth;
static struct access rules;

static const struct flag flags[] = {
    { .name = "auth",
      .type = FLAG_CHOICE,
      .target = &auth,
      .initial = "auto",
      .value = "auto|on|off",
      .help = "Whether tokens are required. `auto` does without them only on loopback, with no --public-url and no "
              "sign-on. `off` makes everybody who can reach the server an admin." },
    { .name = "anonymous-read",
      .type = FLAG_BOOL,
      .target = &rules.anonymous_read,
      .help =
          "Where tokens are required, let anybody read every project without one, except gated repos. A token that is "
          "not ckptd's then counts as none, because Hugging Face clients send their Hub token to any endpoint." },
    { 0 },
};

static enum rc access_configure(struct app *app, struct err *err)
{
    (void)err;
    app->auth_is_off = text_equal(auth, "off");
    return RC_OK;
}

static enum access_mode choose_mode(const struct app *app)
{
    if (app->auth_is_off)
        return ACCESS_OPEN;
    bool is_private = app->on_loopback && !app->http.public_url && !app->has_sign_on;
    return text_equal(auth, "auto") && is_private ? ACCESS_LOCAL : ACCESS_TOKENS;
}

static enum rc prepare_tokens(struct app *app, struct err *err)
{
    const char *path = app_data_path(app, "admin-token");
    bool made = false;
    if (tokens_make_first(&rules, app->arena, path, &made, err))
        return err->code;
    if (made)
        log_info("tokens are required; the first admin token is in %s", path);
    else
        log_info("tokens are required; `ckptd token create` makes one");
    app->token_hint =
        made ? arena_printf(app->arena, " -H \"Authorization: Bearer $(cat %s)\"", shell_quote(app->arena, path))
             : " -H \"Authorization: Bearer $CKPT_TOKEN\"";
    return RC_OK;
}

static enum rc access_start(struct app *app, struct err *err)
{
    rules.db = app->db;
    rules.mode = choose_mode(app);
    app->access = &rules;
    if (!app->serving)
        return RC_OK;

    if (rules.mode == ACCESS_TOKENS && prepare_tokens(app, err))
        return err->code;
    if (rules.mode == ACCESS_OPEN && !app->on_loopback)
        log_warn("--auth off: anybody who can reach this address may read, write and delete");
    app->http.identify = api_identify;
    app->http.identify_context = &rules;
    app_add_routes(app, (struct route_table){ .routes = token_routes, .context = &rules });
    app_add_routes(app, (struct route_table){ .routes = session_routes, .context = &rules });
    return RC_OK;
}

const struct feature access_feature = {
    .name = "access",
    .title = "Access",
    .flags = flags,
    .configure = access_configure,
    .start = access_start,
};
