/* Comparing and casting weights: their limits, and the routes that compare. */
#include "server/api/routes.h"
#include "server/app/features.h"
#include "server/registry/diff_turns.h"
#include "server/registry/registry.h"

static uint64_t max_diffs;
static uint64_t cast_lookahead_bytes;

static const struct flag flags[] = {
    { .name = "max-diffs",
      .type = FLAG_COUNT,
      .target = &max_diffs,
      .initial = "4",
      .help = "The most comparisons of tensors that this server works on at once. Each caller gets one.",
      .min = 1 },
    { .name = "cast-lookahead",
      .type = FLAG_SIZE,
      .target = &cast_lookahead_bytes,
      .initial = "256MiB",
      .help = "How much of a download with dtype= is checked for overflow before its first byte is sent." },
    { 0 },
};

static enum rc start(struct app *app, struct err *err)
{
    (void)err;
    app->registry->diff_turns = diff_turns_new(max_diffs);
    app->registry->cast_lookahead_bytes = cast_lookahead_bytes;
    app_add_routes(app, (struct route_table){ .routes = api_diff_routes, .context = app->registry });
    return RC_OK;
}

static void stop(struct app *app)
{
    diff_turns_free(TAKE(app->registry->diff_turns));
}

const struct feature weights_feature = {
    .name = "weights", .title = "Comparing and casting weights", .flags = flags, .start = start, .stop = stop
};
