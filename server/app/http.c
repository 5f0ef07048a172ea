/* `ckptd serve`: the settings of the HTTP server, and its life from the first request to the last. */
#include <string.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"
#include "server/app/core.h"
#include "server/app/features.h"
#include "server/app/jobs.h"
#include "server/app/signals.h"
#include "server/app/tls_files.h"
#include "server/http/address.h"

enum {
    /* A request's socket, its spool or stored file, and a connection to S3 or upstream. */
    FILES_PER_REQUEST = 3,
    /* Its socket, and what wakes it. */
    FILES_PER_WAITER = 2,
    /* Waiters get this part of the open files even if that leaves too few for --max-connections. */
    WAITERS_LEAST_SHARE = 4,
    LEAST_BODY_MEMORY_BYTES = 256 << 20,
    BODY_MEMORY_IN_BODIES = 8,
    DRAIN_POLL_MS = 10,
    SECOND_MS = 1000,
    /* A request that takes longer counts as a transfer. The port is closed this long at most before the rest is cut. */
    SHORT_REQUEST_MS = SECOND_MS,
    TRIM_EVERY_MS = 10 * SECOND_MS,
    DAY_MS = 24 * 60 * 60 * SECOND_MS,
};

static struct http_config config;
static const char *cert_path;
static const char *key_path;
static int64_t tls_check_ms;
static int64_t shutdown_timeout_ms;
static atomic_bool leaving;

static const struct flag flags[] = {
    { .name = "listen",
      .type = FLAG_TEXT,
      .target = &config.listen,
      .initial = "127.0.0.1:8470",
      .value = "HOST:PORT",
      .help = "The address to serve on. Port 0 picks a free one, which the line `listening on URL` on standard output "
              "then names." },
    { .name = "public-url",
      .type = FLAG_TEXT,
      .target = &config.public_url,
      .value = "URL",
      .help = "The address that clients use, when a proxy stands in front. It is the base of every URL in a reply, and "
              "the origin that browsers may write from. It has no path, because ckptd needs the root of its host." },
    { .name = "tls-cert",
      .type = FLAG_TEXT,
      .target = &cert_path,
      .value = "FILE",
      .help = "Serve HTTPS (TLS 1.2 and 1.3) with this PEM certificate chain." },
    { .name = "tls-key",
      .type = FLAG_TEXT,
      .target = &key_path,
      .value = "FILE",
      .help = "The certificate's PEM key, which must not be encrypted." },
    { .name = "tls-check-interval",
      .type = FLAG_DURATION,
      .target = &tls_check_ms,
      .initial = "5s",
      .help = "How often the certificate and key are read for a renewed pair, which is used once two readings agree. "
              "SIGHUP takes it up at once, so send that only when both files are written. 0s: only on SIGHUP." },
    { .name = "max-connections",
      .type = FLAG_COUNT,
      .target = &config.max_connections,
      .initial = "1024",
      .min = 1,
      .max = 100000,
      .help = "Requests served at once; more get 503 with Retry-After. Idle connections do not count, and /healthz, "
              "/metrics and heartbeats are always answered." },
    { .name = "max-waiters",
      .type = FLAG_COUNT,
      .target = &config.max_waiters,
      .initial = "4096",
      .min = 1,
      .max = 100000,
      .help = "Requests that wait at once for events, claims or their turn, besides --max-connections; more get 503." },
    { .name = "max-json-size",
      .type = FLAG_SIZE,
      .target = &config.max_json_bytes,
      .initial = "32MiB",
      .min = KIB,
      .max = GIB,
      .help = "The largest JSON or CSV body." },
    { .name = "max-body-memory",
      .type = FLAG_SIZE,
      .target = &config.body_memory_bytes,
      .initial = "0",
      .help = "The memory for reading all JSON bodies and logs at once. 0 means 256MiB, or 8 times --max-json-size if "
              "that is more. 256MiB takes a manifest of 100,000 files or a log of a million points, and suits a "
              "process that is capped at 512MiB." },
    { .name = "max-json-depth",
      .type = FLAG_COUNT,
      .target = &config.max_json_depth,
      .initial = "64",
      .min = 8,
      .max = 512,
      .help = "The deepest nesting in a JSON body." },
    { .name = "idle-timeout",
      .type = FLAG_DURATION,
      .target = &config.idle_timeout_ms,
      .initial = "2m",
      .min = SECOND_MS,
      .help = "How long a connection may take to send its next request's headers. While the server is full, it gets 5s "
              "at most." },
    { .name = "stall-timeout",
      .type = FLAG_DURATION,
      .target = &config.stall_timeout_ms,
      .initial = "5m",
      .min = SECOND_MS,
      .max = DAY_MS,
      .help = "How long a client may move no byte in the middle of a transfer; a tenth of this while the server is "
              "full. Raise it if a program that is piped into curl can pause for longer." },
    { .name = "shutdown-timeout",
      .type = FLAG_DURATION,
      .target = &shutdown_timeout_ms,
      .initial = "5s",
      .help = "How long running transfers may take to finish after SIGTERM. Raise it for large tars and uploads "
              "without a digest, which cannot be resumed. Keep a service manager's own timeout two minutes above it." },
    { 0 },
};

static enum rc check_public_url(struct app *app, struct err *err)
{
    const char *url = config.public_url;
    const char *rest = text_starts(url, "http://") || text_starts(url, "https://") ? strchr(url, '/') + 2 : "";
    char *authority = arena_strndup(app->arena, rest, strlen(rest) - text_ends(rest, "/"));
    struct address address;
    if (!address_split(app->arena, authority, &address) || !*address.host) {
        err_set(err, RC_BAD_REQUEST, "--public-url takes a scheme and a host, with no path");
        return err_hint(err, "For example: --public-url https://ckpt.example.com");
    }
    config.public_url = arena_strndup(app->arena, url, strlen(url) - text_ends(url, "/"));
    return RC_OK;
}

static enum rc http_configure(struct app *app, struct err *err)
{
    if (!cert_path != !key_path)
        return err_set(err, RC_BAD_REQUEST, "--tls-cert and --tls-key go together");
    if (address_check(config.listen, &app->on_loopback, err) || (config.public_url && check_public_url(app, err)))
        return err->code;
    config.tls = cert_path != NULL;
    if (config.tls && tls_files_open(app, cert_path, key_path, tls_check_ms, err))
        return err->code;
    if (config.tls && app->serving)
        signals_on_hangup(tls_files_reload);
    if (config.body_memory_bytes == 0)
        config.body_memory_bytes = max_u64(LEAST_BODY_MEMORY_BYTES, BODY_MEMORY_IN_BODIES * config.max_json_bytes);
    app->http = config;
    return RC_OK;
}

static void raise_file_limit(struct http_config *http)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    struct rlimit raised = { limit.rlim_max, limit.rlim_max };
    uint64_t files = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
    uint64_t for_requests = http->max_connections * FILES_PER_REQUEST;
    if (files < for_requests)
        log_warn("the limit on open files is too low for --max-connections %llu; raise it with ulimit -n",
                 (unsigned long long)http->max_connections);

    uint64_t waiters = max_u64(files - min_u64(files, for_requests), files / WAITERS_LEAST_SHARE) / FILES_PER_WAITER;
    if (waiters < http->max_waiters) {
        log_warn("the limit on open files lowers --max-waiters to %llu; raise it with ulimit -n",
                 (unsigned long long)waiters);
        http->max_waiters = waiters;
    }
}

/* For the buffers that a burst of clients leaves behind. */
static enum rc trim_memory(struct app *app, struct arena *arena, struct err *err)
{
    (void)app;
    (void)arena;
    (void)err;
    memory_trim();
    return RC_OK;
}

static void greet(struct app *app, const char *url)
{
    const char *base = config.public_url ? config.public_url : url;
    printf("listening on %s\n", url);
    printf("try: curl --fail-with-body%s -T model.pt %s/v1/runs/demo/first/checkpoints/100/files/\n",
           app->token_hint ? app->token_hint : "", base);
    fflush(stdout);
    log_event(LOG_LEVEL_INFO, "started",
              json_pack("{s:s, s:s, s:o}", "version", ckptd_version, "url", url, "data",
                        json_from_text(app->settings.data_dir)));
}

/* The port stays open meanwhile, so one slow transfer keeps nobody else waiting. False after a second signal. */
static bool serve_while_transfers_run(struct http_server *server)
{
    int64_t began_ms = clock_monotonic_ms();
    if (http_server_has_transfer(server, began_ms))
        log_info("stopping: serving on until the running transfers end; signal again to cut them");
    for (int64_t now_ms = began_ms; now_ms - began_ms < shutdown_timeout_ms; now_ms = clock_monotonic_ms()) {
        if (!http_server_has_transfer(server,
                                      now_ms - SHORT_REQUEST_MS > began_ms ? now_ms - SHORT_REQUEST_MS : began_ms))
            break;
        if (signals_wait_for_stop(DRAIN_POLL_MS))
            return false;
    }
    return true;
}

static void finish_requests(struct http_server *server)
{
    leaving = true;
    core_announce_leaving();
    bool patient = serve_while_transfers_run(server);
    http_server_drain(server);
    int64_t until_ms = clock_monotonic_ms() + (int64_t)min_u64(SHORT_REQUEST_MS, (uint64_t)shutdown_timeout_ms);
    while (patient && http_server_active(server) && clock_monotonic_ms() < until_ms)
        patient = !signals_wait_for_stop(DRAIN_POLL_MS);
    if (http_server_active(server))
        log_warn("cutting %zu running requests", http_server_active(server));
}

static enum rc ready(struct app *app, struct err *err)
{
    (void)app;
    return leaving ? err_set(err, RC_BUSY, "the server is shutting down") : RC_OK;
}

static enum rc serve(struct app *app, const struct strings *arguments, struct err *err)
{
    (void)arguments;
    struct http_server *server = NULL;
    raise_file_limit(&app->http);
    app_add_job(app, "trim memory", TRIM_EVERY_MS, TRIM_EVERY_MS, trim_memory);
    if (http_server_start(&app->http, &server, err))
        return err->code;

    enum rc rc = jobs_start(app->jobs, err);
    if (rc == RC_OK) {
        greet(app, http_server_url(server));
        while (!signals_wait_for_stop(DAY_MS))
            continue;
        finish_requests(server);
    }

    app->stopping = true;
    for (const struct feature *const *feature = all_features; *feature; feature++) {
        if ((*feature)->interrupt)
            (*feature)->interrupt(app);
    }
    http_server_stop(server);
    jobs_stop(app->jobs);
    log_info("stopped");
    return rc;
}

static const struct command commands[] = {
    { .name = "serve", .help = "Run a server.", .needs = "*", .data = DATA_CREATE, .run = serve },
    { 0 },
};

const struct feature http_feature = {
    .name = "http",
    .title = "HTTP",
    .flags = flags,
    .commands = commands,
    .configure = http_configure,
    .ready = ready,
};
