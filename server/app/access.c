/* Who may do what. */
#include "server/api/identify.h"
#include "server/app/features.h"

static const char *auth;
static struct gate gate;

static const struct flag flags[] = {
    { .name = "auth",
      .type = FLAG_CHOICE,
      .target = &auth,
      .initial = "auto",
      .value = "auto|off",
      .help = "`auto` serves this machine only; `off` serves anybody." },
    { 0 },
};

static enum rc access_configure(struct app *app, struct err *err)
{
    gate.mode = text_equal(auth, "off") ? GATE_OPEN : GATE_LOCAL;
    if (app->serving && gate.mode == GATE_LOCAL && !app->on_loopback)
        return err_set(err, RC_BAD_REQUEST, "listening beyond loopback needs --auth off");
    app->http.identify = api_identify;
    app->http.identify_context = &gate;
    return RC_OK;
}

const struct feature access_feature = {
    .name = "access", .title = "Access", .flags = flags, .configure = access_configure
};
