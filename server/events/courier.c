#include "server/events/courier.h"

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/log.h"
#include "common/stats.h"
#include "server/db/deliveries.h"
#include "server/db/events.h"
#include "server/db/webhooks.h"
#include "server/events/outbox.h"

enum {
    RENEW_EVERY_MS = 2000,
    LONGEST_RETRY_S = 60 * 60,
    STATUS_GONE = 410,
};

STAT_COUNTER(delivered, "ckptd_webhook_delivered_total", "Deliveries that a receiver accepted.");
STAT_COUNTER(failed_tries, "ckptd_webhook_failures_total", "Tries at a delivery that failed.");

struct courier {
    const struct webhook_service *service;
    const char *webhook_id;
    const char *holder;
    const atomic_bool *stopping;
    int64_t renewed_ms;
    bool done;
    bool cut_short;  /* we ended the try, so it says nothing about the receiver */
    int64_t pause_s; /* that the receiver has asked for */
};

static enum rc renew(struct courier *courier, struct sql *sql, struct webhook *out, struct err *err)
{
    courier->renewed_ms = clock_monotonic_ms();
    return db_webhook_renew(sql, courier->webhook_id, courier->holder, COURIER_HOLD_MS, out, err);
}

static bool still_holds(struct courier *courier)
{
    if (clock_monotonic_ms() - courier->renewed_ms < RENEW_EVERY_MS)
        return true;
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct sql sql = db_sql(courier->service->db, arena);
    struct webhook webhook;
    return renew(courier, &sql, &webhook, &err) == RC_OK && webhook.id;
}

static bool should_go_on(void *context)
{
    struct courier *courier = context;
    courier->cut_short = courier->cut_short || *courier->stopping || !still_holds(courier);
    return !courier->cut_short;
}

static int64_t retry_in_s(int64_t earlier_tries, const struct receipt *receipt)
{
    uint64_t pause_s = 1;
    for (int64_t i = 0; i < earlier_tries && pause_s < LONGEST_RETRY_S; i++)
        pause_s *= 2;
    return (int64_t)max_u64(min_u64(pause_s, LONGEST_RETRY_S), (uint64_t)receipt->retry_after_s);
}

static void log_trouble(enum log_level level, const char *what, const struct webhook *webhook, const char *reason)
{
    log_event(level, what,
              json_pack("{s:s, s:o, s:o}", "webhook", webhook->id, "host", json_from_text(webhook->host), "reason",
                        json_from_text(reason)));
}

static enum rc settle(struct courier *courier, struct sql *sql, const struct webhook *webhook,
                      const struct delivery *delivery, const struct receipt *receipt, struct err *err)
{
    stat_add(receipt->error ? &failed_tries : &delivered, 1);
    if (receipt->error)
        log_trouble(delivery->tries ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN, "webhook delivery failed", webhook,
                    receipt->error);
    /* A receiver that asks for a pause means all of its deliveries. */
    courier->pause_s = receipt->retry_after_s;
    courier->done = courier->pause_s > 0;
    if (failpoint("webhook.after_send", err) ||
        db_delivery_record(sql, delivery->number, receipt, retry_in_s(delivery->tries, receipt), err))
        return err->code;
    if (receipt->status != STATUS_GONE)
        return RC_OK;
    if (db_webhook_mark_gone(sql, webhook->id, err))
        return err->code;
    log_trouble(LOG_LEVEL_WARN, "webhook disabled", webhook, receipt->error);
    return outbox_tidy(sql, err);
}

static enum rc deliver_next(struct courier *courier, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(courier->service->db, arena);
    struct delivery delivery;
    struct webhook webhook = { 0 };
    struct event event = { 0 };
    /* The hold is renewed last, so that it is fresh when the sending starts. */
    if (db_delivery_next(&sql, courier->webhook_id, &delivery, err) ||
        (delivery.number &&
         (db_event_find(&sql, delivery.event_seq, &event, err) || renew(courier, &sql, &webhook, err))))
        return err->code;
    courier->done = !webhook.id;
    if (courier->done)
        return RC_OK;

    const struct post post = { &webhook, delivery.id, &event, should_go_on, courier };
    struct receipt receipt = event.id ? post_send(courier->service, arena, &post)
                                      : (struct receipt){ .error = "its event is no longer in the database" };
    courier->done = courier->cut_short && receipt.error;
    return courier->done ? RC_OK : settle(courier, &sql, &webhook, &delivery, &receipt, err);
}

void courier_run(const struct webhook_service *service, const char *webhook_id, const char *holder,
                 const atomic_bool *stopping)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct courier courier = { .service = service, .webhook_id = webhook_id, .holder = holder, .stopping = stopping };
    struct sql sql = db_sql(service->db, arena);
    enum rc rc = RC_OK;
    while (rc == RC_OK && !courier.done && !*stopping)
        rc = deliver_next(&courier, &err);
    /* After a failure of ours the hold is left to run out, so that what could not be recorded is not sent in a loop. */
    if (rc != RC_OK || db_webhook_release(&sql, webhook_id, holder, courier.pause_s, &err))
        log_warn("the deliveries of webhook %s are put off: %s", webhook_id, err.message);
}
