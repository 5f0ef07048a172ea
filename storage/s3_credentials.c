#include "storage/s3_credentials.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/stats.h"
#include "storage/aws_sources.h"

#define RENEW_AHEAD_US ((int64_t)15 * 60 * 1000 * 1000)
#define NEVER INT64_MAX

enum {
    FIRST_PAUSE_MS = 250,
    LONGEST_PAUSE_MS = 30000,
};

STAT_COUNTER(renewals, "ckptd_s3_key_renewals_total", "Times that a role or a credential_process gave keys again.");
STAT_COUNTER(failures, "ckptd_s3_key_renewal_failures_total", "Tries to renew the keys for S3 that failed.");

struct s3_credentials {
    struct arena *source_arena;
    struct aws_source source;
    pthread_t renewer;
    bool renewer_started;
    atomic_bool stopping;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t changed;
    struct arena *arena; /* owns the keys */
    struct s3_keys keys;
    int64_t renew_at_us; /* Unix time, as expiry is */
    struct stat seen;
};

/* Keys that live for less than twice the usual lead are renewed halfway, and not over and over. */
static int64_t renewal_time_us(int64_t expires_us)
{
    if (!expires_us)
        return NEVER;
    int64_t half_us = (expires_us - clock_unix_us()) / 2;
    return expires_us - (half_us < RENEW_AHEAD_US ? half_us : RENEW_AHEAD_US);
}

/* With the lock held, once there are other threads. */
static void adopt(struct s3_credentials *credentials, const struct aws_grant *grant)
{
    arena_free(credentials->arena);
    credentials->arena = arena_new();
    credentials->keys = s3_keys_copy(credentials->arena, &grant->keys);
    credentials->renew_at_us = renewal_time_us(grant->expires_us);
}

static enum rc load(struct s3_credentials *credentials, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct aws_grant grant;
    if (aws_source_ask(&credentials->source, arena, NULL, &grant, err))
        return err->code;
    adopt(credentials, &grant);
    return RC_OK;
}

/* Looks before the file is read, so that a change during the read is seen next time. */
static bool file_changed(struct s3_credentials *credentials)
{
    struct stat now;
    if (credentials->source.kind != AWS_SOURCE_FILE || stat(credentials->source.file.path, &now) != 0)
        return false;
    struct stat before = credentials->seen;
    credentials->seen = now;
    return now.st_ino != before.st_ino || now.st_size != before.st_size ||
           now.st_ctim.tv_sec != before.st_ctim.tv_sec || now.st_ctim.tv_nsec != before.st_ctim.tv_nsec;
}

static void renew(struct s3_credentials *credentials)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct aws_grant grant;
    if (aws_source_ask(&credentials->source, arena, &credentials->stopping, &grant, &err) == RC_OK) {
        pthread_mutex_lock(&credentials->lock);
        adopt(credentials, &grant);
        pthread_mutex_unlock(&credentials->lock);
        stat_add(&renewals, 1);
        log_debug("renewed the S3 credentials from %s", credentials->source.name);
    } else if (!credentials->stopping) {
        stat_add(&failures, 1);
        log_warn("keeping the S3 credentials in use: %s", err.message);
    }
}

/* Returns once renewal is due and `earliest_ms` has come, or false once it is time to stop. */
static bool await_renewal(struct s3_credentials *credentials, int64_t earliest_ms)
{
    pthread_mutex_lock(&credentials->lock);
    while (!credentials->stopping) {
        int64_t due_in_ms = (credentials->renew_at_us - clock_unix_us()) / 1000;
        int64_t allowed_in_ms = earliest_ms - clock_monotonic_ms();
        int64_t wait_ms = due_in_ms > allowed_in_ms ? due_in_ms : allowed_in_ms;
        if (wait_ms <= 0)
            break;
        /* In steps, since the wall clock may jump. */
        struct timespec deadline = clock_deadline(wait_ms < LONGEST_PAUSE_MS ? wait_ms : LONGEST_PAUSE_MS);
        pthread_cond_clockwait(&credentials->changed, &credentials->lock, CLOCK_MONOTONIC, &deadline);
    }
    pthread_mutex_unlock(&credentials->lock);
    return !credentials->stopping;
}

/* Tries that follow closely on each other get ever longer pauses, whether the source fails or S3 refuses its keys. */
static void *keep_renewing(void *context)
{
    struct s3_credentials *credentials = context;
    int64_t last_ms = clock_monotonic_ms();
    unsigned tries = 1;
    while (await_renewal(credentials, last_ms + clock_backoff_ms(tries, FIRST_PAUSE_MS, LONGEST_PAUSE_MS))) {
        tries = clock_monotonic_ms() - last_ms > 2 * LONGEST_PAUSE_MS ? 1 : tries + 1;
        renew(credentials);
        last_ms = clock_monotonic_ms();
    }
    return NULL;
}

enum rc s3_credentials_open(const struct s3_config *config, struct s3_credentials **out, struct err *err)
{
    struct s3_credentials *credentials = xcalloc(1, sizeof *credentials);
    credentials->source_arena = arena_new();
    pthread_mutex_init(&credentials->lock, NULL);
    pthread_cond_init(&credentials->changed, NULL);
    enum rc rc = aws_chain_choose(credentials->source_arena, config, &credentials->source, err);
    if (rc == RC_OK && !aws_source_issues(&credentials->source)) {
        file_changed(credentials);
        rc = load(credentials, err);
    }
    if (rc == RC_OK)
        *out = credentials;
    else
        s3_credentials_free(credentials);
    return rc;
}

enum rc s3_credentials_start(struct s3_credentials *credentials, struct err *err)
{
    const struct aws_source *source = &credentials->source;
    if (source->warning)
        log_warn("%s", source->warning);
    if (!aws_source_issues(source))
        return RC_OK;
    if (load(credentials, err))
        return err->code;
    log_info("the S3 credentials come from %s", source->name);
    int failure = pthread_create(&credentials->renewer, NULL, keep_renewing, credentials);
    credentials->renewer_started = failure == 0;
    return failure ? err_set(err, RC_INTERNAL, "cannot start renewing the S3 keys: %s", strerror(failure)) : RC_OK;
}

struct s3_keys s3_credentials_get(struct s3_credentials *credentials, struct arena *arena)
{
    pthread_mutex_lock(&credentials->lock);
    if (file_changed(credentials)) {
        AUTO_ERR struct err err = { 0 };
        if (load(credentials, &err))
            log_warn("keeping the S3 credentials in use: %s", err.message);
        else
            log_info("read the S3 credentials again from %s", credentials->source.file.path);
    }
    struct s3_keys keys = s3_keys_copy(arena, &credentials->keys);
    pthread_mutex_unlock(&credentials->lock);
    return keys;
}

bool s3_credentials_refused(struct s3_credentials *credentials, const struct s3_keys *keys)
{
    if (!aws_source_issues(&credentials->source))
        return false;
    pthread_mutex_lock(&credentials->lock);
    if (s3_keys_equal(keys, &credentials->keys)) {
        credentials->renew_at_us = 0;
        pthread_cond_signal(&credentials->changed);
    }
    pthread_mutex_unlock(&credentials->lock);
    return true;
}

void s3_credentials_free(struct s3_credentials *credentials)
{
    if (!credentials)
        return;
    pthread_mutex_lock(&credentials->lock);
    credentials->stopping = true;
    pthread_cond_signal(&credentials->changed);
    pthread_mutex_unlock(&credentials->lock);
    if (credentials->renewer_started)
        pthread_join(credentials->renewer, NULL);
    pthread_cond_destroy(&credentials->changed);
    pthread_mutex_destroy(&credentials->lock);
    arena_free(credentials->arena);
    arena_free(credentials->source_arena);
    free(credentials);
}
