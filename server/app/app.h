/* The program is a list of features, in features.def. Each lives in server/app/NAME.c, owns its flags, and builds its
 * part of `struct app`.
 *
 * Order:   flags are parsed; every `configure` runs; the data folder is locked; each `start` runs, in list order and
 *          on the main thread; the command runs. `serve` then starts the jobs and listens. At the end: transfers
 *          finish, every `interrupt` runs, jobs and connections end, and each `stop` runs, in reverse order.
 * Signals: `serve` blocks SIGINT and SIGTERM before any `start`, and SIGPIPE and SIGXFSZ are always ignored. A child
 *          process must reset its signal mask and those two before exec. */
#pragma once

#include <stdatomic.h>

#include "server/app/flags.h"
#include "server/http/server.h"

struct settings {
    const char *data_dir; /* absolute */
    int64_t draft_ttl_ms;
    int64_t trash_ttl_ms;
    uint64_t min_free_bytes; /* also in a command that does not take --min-free */
};

struct app {
    struct arena *arena; /* lives as long as the program; main thread only */
    struct settings settings;
    const struct command *command;
    bool serving;         /* the command is `serve` */
    bool owns_data;       /* we hold the data folder's lock. If not, a server is using it, or it does not exist */
    bool no_init;         /* make no new registry. True for commands other than DATA_CREATE; `configure` may set it */
    bool no_schema;       /* leave the database as it is, unmigrated; `configure` may set it */
    bool on_loopback;     /* `--listen` names a loopback address */
    bool auth_is_off;     /* `--auth off` is given */
    bool has_sign_on;     /* `--oidc-issuer` is given */
    atomic_bool stopping; /* long jobs poll this between batches */

    /* Each is set by its feature's `start`, and is NULL before that, or if the command does not need it. */
    struct db *db;
    const char *postgres_dir; /* of its programs, if the user named one */
    const char *cluster_dir;  /* NULL unless the database is the embedded one */
    struct store *store;
    struct blobs *blobs;
    struct access *access;
    struct registry *registry;
    struct mirror *mirror;

    struct http_config http;
    struct jobs *jobs;
    const char *token_hint; /* what to add to a curl line where tokens are in use, or NULL */
};

enum data_use {
    DATA_SHARED,    /* works beside a running server; takes the lock only if it is free */
    DATA_EXCLUSIVE, /* refuses while a server uses the folder, which must exist */
    DATA_CREATE,    /* the same, but makes the folder */
};

struct command {
    const char *name;      /* "fsck", or two words: "token create". NULL ends a table */
    const char *arguments; /* for `--help`, and one word per argument: "DIR". NULL: none */
    const char *help;      /* one sentence */
    const char *details;   /* paragraphs for its own `--help`, with a line end between them; or NULL */
    /* The features to start, separated by spaces: "database store". Their flags are accepted too. */
    const char *needs;
    enum data_use data;
    const struct flag *flags; /* its own, or NULL */
    /* A failure is printed with its hint, and the exit status is 1. */
    enum rc (*run)(struct app *app, const struct strings *arguments, struct err *err);
};

/* Any member but `name` may be NULL. A file may define several features, so that a command can start some alone. */
struct feature {
    const char *name;
    const char *title; /* the heading of its flags in `--help` */
    const struct flag *flags;
    const struct command *commands;

    /* Checks its flags before anything is touched. */
    enum rc (*configure)(struct app *app, struct err *err);
    /* Builds its part, and adds its routes and jobs. If it fails, its own `stop` is not called. */
    enum rc (*start)(struct app *app, struct err *err);
    /* Wakes whatever its requests and jobs still wait for, so that they can end. */
    void (*interrupt)(struct app *app);
    void (*stop)(struct app *app);

    /* These two run on request threads. `ready` answers /readyz; `measure` sets gauges just before /metrics is read. */
    enum rc (*ready)(struct app *app, struct err *err);
    void (*measure)(struct app *app);
};

/* Tables are tried in the order they were added. The table is copied; its rows and context must last until `stop`. */
void app_add_routes(struct app *app, struct route_table table);

/* `arena` lasts for one run. A failure is logged, and the job runs again after its interval. */
typedef enum rc job_fn(struct app *app, struct arena *arena, struct err *err);

/* Runs `work` on a thread of its own while serving: first after `first_ms`, then `every_ms` after each run ends.
 * An `every_ms` of 0 turns the job off. */
void app_add_job(struct app *app, const char *name, int64_t first_ms, int64_t every_ms, job_fn *work);

/* DATA/name, in the app's arena. */
const char *app_data_path(struct app *app, const char *name);
