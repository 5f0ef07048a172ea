/* Requests that wait. One sleeps on its thread and holds nothing else, and those of a route take turns to work. */
#include <limits.h>
#include <poll.h>

#include "common/clock.h"
#include "common/stats.h"
#include "server/http/exchange.h"

enum {
    TURN_TIMEOUT_S = 15
};

STAT_GAUGE(sleepers, "ckptd_http_waiters", "Requests that are waiting for an event or a claim.");

static void free_turns(void *turns)
{
    lines_free(turns);
}

/* Each run or project always has one turn, so that one whose lock is stuck does not keep all the turns of its route. */
struct lines **turns_new(struct arena *arena, const struct router *router, unsigned turns_per_row)
{
    struct lines **turns = ARENA_NEW(arena, struct lines *, router->count);
    for (size_t row = 0; row < router->count; row++) {
        turns[row] = lines_new(1, turns_per_row);
        arena_defer(arena, free_turns, turns[row]);
    }
    return turns;
}

enum rc turn_take(struct exchange *exchange, struct err *err)
{
    if (!exchange->req.route->waits)
        return RC_OK;
    struct lines *turns = exchange->server->turns[exchange->entry - exchange->server->router.entries];
    exchange->turn = lines_enter(turns, exchange->crowd ? exchange->crowd : "", (int64_t)TURN_TIMEOUT_S * 1000);
    if (!exchange->turn)
        return err_set(err, RC_BUSY, "other requests of this kind kept the server busy for %d s", TURN_TIMEOUT_S);
    return RC_OK;
}

void turn_end(struct exchange *exchange)
{
    line_leave(TAKE(exchange->turn));
}

/* False if the client has left or the server is stopping. `wake_fd` may be -1. */
static bool sleep_on(const struct exchange *exchange, int wake_fd, int64_t duration_ms)
{
    struct pollfd watched[] = {
        { .fd = client_fd(exchange->client), .events = POLLRDHUP },
        { .fd = exchange->server->draining_fd, .events = POLLIN },
        { .fd = wake_fd, .events = POLLIN },
    };
    int64_t until_ms = clock_monotonic_ms() + duration_ms;
    for (int64_t left_ms = duration_ms > 0 ? duration_ms : 0;;) {
        if (poll(watched, COUNT_OF(watched), (int)min_u64((uint64_t)left_ms, INT_MAX)) > 0)
            return !watched[0].revents && !watched[1].revents;
        left_ms = until_ms - clock_monotonic_ms();
        if (left_ms <= 0)
            return true;
    }
}

bool request_is_wanted(const struct request *req)
{
    return sleep_on(req->exchange, -1, 0);
}

bool request_pause(struct request *req, int64_t duration_ms)
{
    client_note_pause(req->exchange->client);
    return sleep_on(req->exchange, -1, duration_ms);
}

enum rc request_wait(struct request *req, int wake_fd, int64_t duration_ms, bool *out_go_on, struct err *err)
{
    struct exchange *exchange = req->exchange;
    if (!client_may_wait(exchange->client))
        return err_set(err, RC_BUSY, "the server is at its limit of %llu waiting requests (--max-waiters)",
                       (unsigned long long)exchange->server->config->max_waiters);
    /* libmicrohttpd clears all of a connection's memory for its next request, which would keep it resident. */
    if (!exchange->has_waited)
        headers_add(req->arena, &exchange->fixed_headers, "Connection", "close");
    exchange->has_waited = true;
    turn_end(exchange);
    stat_add(&sleepers, 1);
    *out_go_on = sleep_on(exchange, wake_fd, duration_ms);
    stat_add(&sleepers, -1);
    if (*out_go_on && turn_take(exchange, err))
        return err->code;
    /* The turn may have been long in coming. */
    *out_go_on = *out_go_on && sleep_on(exchange, -1, 0);
    return RC_OK;
}
