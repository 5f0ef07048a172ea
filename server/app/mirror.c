/* The Hub mirror. */
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/log.h"
#include "server/access/access.h"
#include "server/api/mirror.h"
#include "server/app/features.h"
#include "server/mirror/upkeep.h"
#include "server/registry/registry.h"

enum {
    FLUSH_EVERY_MS = 10000,
    RESUME_PINS_EVERY_MS = 60000,
    TOKEN_FILE_MAX_BYTES = 4096,
};

static struct mirror_config config;
static const char *cold_ranges;

static const struct flag flags[] = {
    { "hub-upstream", FLAG_TEXT, &config.upstream, "https://huggingface.co", "URL|off",
      .help = "The Hub to mirror; `off` serves only this registry's runs." },
    { "hub-token", FLAG_TEXT, &config.token, .value = "TOKEN", .secret = true,
      .help = "The Hub token, for gated repos and higher rate limits; by default HF_TOKEN, or the file that "
              "HF_TOKEN_FILE names." },
    { "hub-ref-ttl", FLAG_DURATION, &config.ref_ttl_ms, "5m",
      .help = "How long a mirrored branch or tag, and a repo's being public, go unchecked." },
    { "hub-redirect-hosts", FLAG_LIST, &config.redirect_hosts, "hf.co,huggingface.co", "HOSTS",
      .help =
          "The hosts, with their subdomains, that upstream may redirect to besides its own. Each may end in :PORT." },
    { "hub-allow", FLAG_LIST, &config.allow, .value = "GLOBS",
      .help = "Mirror only the repos that match one of these. A glob is like `Qwen/*` or `datasets/openai/*`." },
    { "hub-deny", FLAG_LIST, &config.deny, .value = "GLOBS",
      .help = "Neither fetch nor serve the repos that match one of these." },
    { "hub-cache-size", FLAG_SIZE, &config.cache_bytes, "0", .max = INT64_MAX,
      .help = "Evict the least recently used mirrored files past this size; 0 keeps them all. Pinned files stay. With "
              "a limit, the others also make way when the disk is full." },
    { "hub-range-size", FLAG_SIZE, &config.range_bytes, "4GiB", .min = KIB,
      .help = "The most that one request to upstream asks for; larger files come in ranges." },
    { "hub-cold-ranges", FLAG_CHOICE, &cold_ranges, "wait", "wait|pass",
      .help = "Whether a small range of an uncached file waits for the whole to be verified, or is relayed unverified. "
              "A relayed range is not kept, and counts against the Hub's rate limit." },
    { 0 },
};

static enum rc find_token(struct app *app, struct err *err)
{
    AUTO_BUF struct buf text = { 0 };
    const char *token = config.token ? config.token : getenv("HF_TOKEN");
    const char *file = getenv("HF_TOKEN_FILE");
    config.token = NULL;
    if ((!token || !*token) && file && *file) {
        if (file_load(file, TOKEN_FILE_MAX_BYTES, &text, err))
            return err_prefix(err, "HF_TOKEN_FILE");
        token = buf_text(&text);
    }
    token = token ? arena_strndup(app->arena, token, strcspn(token, " \t\r\n")) : "";
    /* Clients keep their token for this registry in HF_TOKEN, so a server started from their shell inherits one. */
    if (access_token_digits(token))
        log_warn("HF_TOKEN holds a ckptd token, so it is not sent to the Hub");
    else if (*token)
        config.token = token;
    return RC_OK;
}

static enum rc configure(struct app *app, struct err *err)
{
    config.passes_cold_ranges = text_equal(cold_ranges, "pass");
    if (text_equal(config.upstream, "off")) {
        config.upstream = NULL;
        return RC_OK;
    }
    size_t length = strlen(config.upstream);
    while (length > 0 && config.upstream[length - 1] == '/')
        length--;
    config.upstream = arena_strndup(app->arena, config.upstream, length);
    return mirror_check_upstream(config.upstream, err) ? err->code : find_token(app, err);
}

static enum rc flush_usage(struct app *app, struct arena *arena, struct err *err)
{
    struct sql sql = db_sql(app->db, arena);
    return mirror_flush_usage(app->mirror, &sql, err);
}

static enum rc resume_pins(struct app *app, struct arena *arena, struct err *err)
{
    struct sql sql = db_sql(app->db, arena);
    return mirror_resume_pins(app->mirror, &sql, err);
}

/* A parent is only a record, so it can be set while the Hub is away. Only a revision that the Hub denies is refused. */
static enum rc find_hub_commit(struct mirror *mirror, struct call *call, const char *repo, const char *revision,
                               const char **out, struct err *err)
{
    struct mirror_call asking = mirror_call(mirror, call->sql.arena, call->caller, repo);
    enum rc rc = mirror_find_commit(&asking, revision, err);
    *out = rc == RC_OK ? asking.commit.sha : NULL;
    if (rc != RC_NO_REF)
        err_clear(err);
    return err->code;
}

static enum rc start(struct app *app, struct err *err)
{
    (void)err;
    app->mirror = mirror_new(&config, app->db, app->blobs);
    app->registry->check_new_project = mirror_check_new_project;
    app->registry->find_hub_commit = find_hub_commit;
    app->registry->mirror = app->mirror;
    blobs_add_sweeper(app->blobs, mirror_sweep, app->mirror);

    app_add_routes(app, (struct route_table){ .routes = mirror_routes, .context = app->mirror });
    app_add_job(app, "mirror counters", FLUSH_EVERY_MS, FLUSH_EVERY_MS, flush_usage);
    app_add_job(app, "mirror pins", 0, RESUME_PINS_EVERY_MS, resume_pins);
    return RC_OK;
}

static void interrupt(struct app *app)
{
    mirror_interrupt(app->mirror);
}

static void stop(struct app *app)
{
    mirror_free(TAKE(app->mirror));
}

const struct feature mirror_feature = {
    .name = "mirror",
    .title = "Hub mirror",
    .flags = flags,
    .configure = configure,
    .start = start,
    .interrupt = interrupt,
    .stop = stop,
};
