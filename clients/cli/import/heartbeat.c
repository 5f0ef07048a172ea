#include "clients/cli/import/heartbeat.h"

#include <pthread.h>
#include <string.h>

#include "clients/cli/ui/term.h"
#include "common/clock.h"

enum {
    FIRST_INTERVAL_MS = 1000, /* until a reply has said how soon a job counts as lost */
    SHORTEST_INTERVAL_MS = 10,
    LONGEST_INTERVAL_MS = 30000,
    TIMEOUT_MS = 10000,
    END_RETRY_MS = 5000,
};

struct beat {
    const struct target *target;
    const char *attempt;   /* NULL: none for now */
    const char *successor; /* the last that was reported */
    bool revives;
    bool failing;
};

struct heartbeats {
    struct arena *arena;
    struct api api;
    pthread_t thread;
    pthread_mutex_t mutex; /* held through a request, so that no heartbeat lands after its attempt's end */
    pthread_cond_t wake;
    struct beat *beats;
    size_t count;
    int64_t interval_ms;
    bool stopping;
};

static enum rc post(const struct heartbeats *heartbeats, struct arena *arena, const struct beat *beat,
                    const char *status, json_t **out, struct err *err)
{
    const char *body = status ? arena_printf(arena, "{\"status\": \"%s\"}", status) : "{}";
    const struct fetch_request request = {
        .method = "POST",
        .url = arena_printf(arena, "%s/attempts/%s/heartbeat", beat->target->path,
                            percent_encode(arena, beat->attempt, false)),
        .body = body,
        .body_length = strlen(body),
        .total_timeout_ms = TIMEOUT_MS,
    };
    struct fetch_response response = { 0 };
    if (api_exchange(&heartbeats->api, arena, request, &response, err))
        return err->code;
    return api_parse_reply(&heartbeats->api, arena, &response, out, err);
}

static void send_beat(struct heartbeats *heartbeats, struct beat *beat)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    json_t *reply = NULL;
    if (post(heartbeats, arena, beat, beat->revives ? "running" : NULL, &reply, &err)) {
        if (!beat->failing)
            term_notice("a heartbeat of %s failed: %s; still watching", beat->target->name, err.message);
        beat->failing = true;
        return;
    }
    beat->failing = false;
    double interval_ms = json_number_value(json_object_get(reply, "lost_after_s")) * 1000 / 4;
    if (interval_ms >= SHORTEST_INTERVAL_MS)
        heartbeats->interval_ms = interval_ms < LONGEST_INTERVAL_MS ? (int64_t)interval_ms : LONGEST_INTERVAL_MS;
    beat->revives = json_member_text(reply, "status") != NULL; /* something else has ended it */
    const char *successor = json_member_text(reply, "superseded_by");
    if (successor && !text_equal(successor, beat->successor)) {
        beat->successor = arena_strdup(heartbeats->arena, successor);
        term_line(stderr, STYLE_NOTICE, "attempt '%s' of %s has superseded '%s', which has the saves so far", successor,
                  beat->target->name, beat->attempt);
    }
}

static void *serve(void *context)
{
    struct heartbeats *heartbeats = context;
    pthread_mutex_lock(&heartbeats->mutex);
    while (!heartbeats->stopping) {
        struct timespec deadline = clock_deadline(heartbeats->interval_ms);
        if (pthread_cond_timedwait(&heartbeats->wake, &heartbeats->mutex, &deadline) == 0)
            continue;
        for (size_t i = 0; i < heartbeats->count; i++)
            if (heartbeats->beats[i].attempt)
                send_beat(heartbeats, &heartbeats->beats[i]);
    }
    pthread_mutex_unlock(&heartbeats->mutex);
    return NULL;
}

enum rc heartbeats_start(const struct api *api, struct heartbeats **out, struct err *err)
{
    struct arena *arena = arena_new();
    struct heartbeats *heartbeats = ARENA_NEW(arena, struct heartbeats, 1);
    *heartbeats = (struct heartbeats){
        .arena = arena, .api = *api, .mutex = PTHREAD_MUTEX_INITIALIZER, .interval_ms = FIRST_INTERVAL_MS
    };
    clock_cond_init(&heartbeats->wake);
    heartbeats->api.retry_for_ms = (int64_t)min_u64((uint64_t)api->retry_for_ms, END_RETRY_MS);
    int failure = pthread_create(&heartbeats->thread, NULL, serve, heartbeats);
    if (failure) {
        arena_free(arena);
        return err_set(err, RC_IO, "cannot start a thread for heartbeats: %s", strerror(failure));
    }
    *out = heartbeats;
    return RC_OK;
}

static struct beat *beat_of(struct heartbeats *heartbeats, const struct target *target)
{
    for (size_t i = 0; i < heartbeats->count; i++)
        if (heartbeats->beats[i].target == target)
            return &heartbeats->beats[i];
    heartbeats->beats = arena_grow(heartbeats->arena, heartbeats->beats, heartbeats->count, sizeof(struct beat));
    heartbeats->beats[heartbeats->count] = (struct beat){ .target = target };
    return &heartbeats->beats[heartbeats->count++];
}

void heartbeats_follow(struct heartbeats *heartbeats, const struct target *target, const char *attempt)
{
    pthread_mutex_lock(&heartbeats->mutex);
    struct beat *beat = beat_of(heartbeats, target);
    int64_t interval_ms = heartbeats->interval_ms;
    *beat = (struct beat){ target, arena_strdup(heartbeats->arena, attempt), .revives = true };
    if (attempt)
        send_beat(heartbeats, beat);
    if (heartbeats->interval_ms < interval_ms)
        pthread_cond_signal(&heartbeats->wake);
    pthread_mutex_unlock(&heartbeats->mutex);
}

static void end_attempt(const struct heartbeats *heartbeats, struct beat *beat, const char *status, struct retry *retry)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    json_t *reply = NULL;
    while (beat->attempt && post(heartbeats, arena, beat, status, &reply, &err)) {
        if (!api_retry(&heartbeats->api, retry, &err)) {
            term_notice("the server was not told that %s has %s: %s", beat->target->name, status, err.message);
            break;
        }
    }
    beat->attempt = NULL;
}

void heartbeats_end(struct heartbeats *heartbeats, const struct target *target, const char *status)
{
    pthread_mutex_lock(&heartbeats->mutex);
    end_attempt(heartbeats, beat_of(heartbeats, target), status, &(struct retry){ 0 });
    pthread_mutex_unlock(&heartbeats->mutex);
}

void heartbeats_finish(struct heartbeats *heartbeats, const char *status)
{
    pthread_mutex_lock(&heartbeats->mutex);
    heartbeats->stopping = true;
    pthread_cond_signal(&heartbeats->wake);
    pthread_mutex_unlock(&heartbeats->mutex);
    pthread_join(heartbeats->thread, NULL);
    struct retry retry = { 0 };
    for (size_t i = 0; i < heartbeats->count; i++)
        end_attempt(heartbeats, &heartbeats->beats[i], status, &retry);
    arena_free(heartbeats->arena);
}
