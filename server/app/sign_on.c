/* Single sign-on. It starts after `access`, and adds to that. */
#include "server/access/sign_on.h"

#include "common/log.h"
#include "common/url.h"
#include "server/api/access.h"
#include "server/app/features.h"
#include "server/http/address.h"

enum {
    MOST_VISITS = 32
};

static struct sign_on sign_on;
static struct strings roles;
static int64_t token_ttl_ms;

static const struct flag flags[] = {
    { .name = "oidc-issuer",
      .type = FLAG_TEXT,
      .target = &sign_on.provider.issuer,
      .value = "URL",
      .help = "Let people sign in to the UI through this OpenID Connect provider. Write it exactly as the provider "
              "does; it must be https unless it is on loopback. SSL_CERT_FILE names a private certificate authority." },
    { .name = "oidc-client-id",
      .type = FLAG_TEXT,
      .target = &sign_on.provider.client_id,
      .value = "ID",
      .help = "What the provider calls this registry." },
    { .name = "oidc-client-secret",
      .type = FLAG_TEXT,
      .target = &sign_on.provider.client_secret,
      .value = "SECRET",
      .secret = true,
      .help = "That client's secret, if it has one." },
    { .name = "oidc-roles",
      .type = FLAG_LIST,
      .target = &roles,
      .separator = ';',
      .value = "GROUP=ROLE:GLOBS",
      .help = "What the members of a group may do, and in which projects. Repeat it, or put `;` between rules. The "
              "group `*` is everybody whom the provider lets in, which at a public provider is the whole world. "
              "Changed rules hold on all servers as soon as one starts with them." },
    { .name = "oidc-gated",
      .type = FLAG_LIST,
      .target = &sign_on.rules.gated,
      .separator = ';',
      .value = "GROUP",
      .help =
          "A group that may read gated and private repos through the mirror. Repeat it, or put `;` between groups." },
    { .name = "oidc-groups-claim",
      .type = FLAG_TEXT,
      .target = &sign_on.groups_claim,
      .initial = "groups",
      .value = "NAME",
      .help =
          "The claim in which the provider names a person's groups. A claim that is one string counts as one group." },
    { .name = "oidc-scopes",
      .type = FLAG_LIST,
      .target = &sign_on.scopes,
      .value = "SCOPES",
      .help = "The OAuth scopes to ask for besides openid. By default email, and also profile and groups where the "
              "provider offers them. Set it if the provider answers invalid_scope." },
    { .name = "oidc-token-ttl",
      .type = FLAG_DURATION,
      .target = &token_ttl_ms,
      .initial = "90d",
      .min = 1000,
      .max = TOKEN_MAX_LIFETIME_S * 1000,
      .help = "The longest that a person's token lasts. A job whose token has expired can no longer save, so let it "
              "cover your longest run." },
    { 0 },
};

static enum rc check_issuer(struct arena *arena, struct provider_settings *provider, struct err *err)
{
    struct url url;
    struct address address;
    bool is_url = url_parse(arena, NULL, provider->issuer, &url);
    provider->allows_http = is_url && text_equal(url.scheme, "http") && address_split(arena, url.host, &address) &&
                            address_is_loopback(address.host);
    if (provider->allows_http || (is_url && text_equal(url.scheme, "https")))
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "--oidc-issuer must be an https URL, unless the provider is on this machine");
    return err_hint(err, "For example: --oidc-issuer https://login.example.com/realms/ml");
}

static enum rc sign_on_configure(struct app *app, struct err *err)
{
    struct provider_settings *provider = &sign_on.provider;
    if (!provider->issuer && !provider->client_id && !provider->client_secret && roles.count == 0)
        return RC_OK;
    if (!provider->issuer || !provider->client_id || roles.count == 0) {
        err_set(err, RC_BAD_REQUEST, "single sign-on needs all of --oidc-issuer, --oidc-client-id and --oidc-roles");
        return err_hint(err, "For example: --oidc-issuer https://login.example.com --oidc-client-id ckptd "
                             "--oidc-roles 'ml-team=write:*'");
    }
    if (app->auth_is_off) {
        err_set(err, RC_BAD_REQUEST, "with --auth off everybody is an admin, so nobody would sign in");
        return err_hint(err, "Leave out either --auth off or the --oidc flags.");
    }
    if (check_issuer(app->arena, provider, err))
        return err->code;
    if (rights_parse(app->arena, &roles, &sign_on.rules, err))
        return err_prefix(err, "--oidc-roles");
    app->has_sign_on = true;
    return RC_OK;
}

static enum rc sign_on_start(struct app *app, struct err *err)
{
    struct access *access = app->access;
    access->personal_ttl_ms = token_ttl_ms;
    app_add_routes(app, (struct route_table){ .routes = people_routes, .context = access });
    app_add_routes(app, (struct route_table){ .routes = sign_on_routes,
                                              .context = access,
                                              .render_error = sign_on_render_error,
                                              .errors = "Error|text" });
    if (!app->has_sign_on)
        return RC_OK;
    if (people_apply_rules(app->db, sign_on.provider.issuer, &sign_on.rules, err))
        return err->code;
    sign_on.visits = lines_new(MOST_VISITS, 0);
    access->sign_on = &sign_on;
    log_info("single sign-on is on; the provider must allow the redirect URI %s" SIGN_ON_CALLBACK_PATH,
             app->http.public_url ? app->http.public_url : "URL");
    return RC_OK;
}

static void sign_on_stop(struct app *app)
{
    (void)app;
    lines_free(sign_on.visits);
}

const struct feature sign_on_feature = {
    .name = "sign-on",
    .title = "Single sign-on",
    .flags = flags,
    .configure = sign_on_configure,
    .start = sign_on_start,
    .stop = sign_on_stop,
};
