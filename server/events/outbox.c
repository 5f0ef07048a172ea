#include "server/events/outbox.h"

#include "common/caller.h"
#include "common/failpoint.h"
#include "common/log.h"
#include "common/names.h"
#include "common/stats.h"
#include "server/db/deliveries.h"
#include "server/db/events.h"
#include "server/db/webhooks.h"
#include "server/events/actions.h"

enum {
    BATCH_EVENTS = 200,
    DAY_S = 24 * 60 * 60,
    GIVE_UP_AFTER_S = 3 * DAY_S,
    FORGET_AFTER_S = 14 * DAY_S,
};

STAT_COUNTER(given_up, "ckptd_webhook_given_up_total", "Deliveries that will not be tried again, and never arrived.");
STAT_GAUGE(disabled, "ckptd_webhooks_disabled", "Webhooks whose receiver is gone or whose maker's access has ended.");
STAT_GAUGE(pending, "ckptd_webhook_pending", "Deliveries that wait, in the whole registry.");
STAT_GAUGE(oldest, "ckptd_webhook_oldest_pending_seconds", "The age of the oldest delivery that waits.");

static void add_owed(struct arena *arena, const struct webhook *webhook, const struct events *events,
                     struct delivery_batch *batch)
{
    struct strings actions = actions_expand(arena, &webhook->actions);
    for (const struct event *event = events->items; event < events->items + events->count; event++) {
        if (event->id <= webhook->since_seq || (actions.count && !strings_contain(&actions, event->action)) ||
            !globs_match(&webhook->projects, event->project))
            continue;
        batch->event_seqs = arena_grow(arena, batch->event_seqs, batch->webhook_ids.count, sizeof(int64_t));
        batch->event_seqs[batch->webhook_ids.count] = event->id;
        strings_add(arena, &batch->webhook_ids, webhook->id);
    }
}

enum rc outbox_fill(struct sql *sql, enum outbox_state *out, struct err *err)
{
    /* The end of the log is read before the webhooks: one that is missing here was made after all of these events. */
    struct delivery_batch batch = { 0 };
    struct log_end end;
    struct webhooks webhooks;
    if (db_deliveries_cursor(sql, &batch.from_seq, err) || db_events_end(sql, &end, err) ||
        db_webhooks_all(sql, &webhooks, err))
        return err->code;

    /* The cursor stands still while no webhook is active. */
    struct event_range range = { .after_seq = INT64_MAX, .last_seq = end.newest_seq, .limit = BATCH_EVENTS };
    for (size_t i = 0; i < webhooks.count; i++)
        if (!webhooks.items[i].disabled && webhooks.items[i].since_seq < range.after_seq)
            range.after_seq = webhooks.items[i].since_seq;
    *out = range.after_seq == INT64_MAX ? OUTBOX_UNUSED : OUTBOX_CURRENT;
    if (range.after_seq < batch.from_seq)
        range.after_seq = batch.from_seq;
    if (range.after_seq >= range.last_seq)
        return RC_OK;

    struct events events;
    if (db_events_between(sql, &range, &events, err))
        return err->code;
    for (size_t i = 0; i < webhooks.count; i++)
        if (!webhooks.items[i].disabled)
            add_owed(sql->arena, &webhooks.items[i], &events, &batch);
    batch.to_seq = events.count == BATCH_EVENTS ? events.items[events.count - 1].id : range.last_seq;
    bool added = false;
    if (failpoint("webhook.before_queue", err) || db_deliveries_add(sql, &batch, &added, err))
        return err->code;
    if (!added || batch.to_seq < range.last_seq)
        *out = OUTBOX_BEHIND;
    return RC_OK;
}

enum rc outbox_tidy(struct sql *sql, struct err *err)
{
    int64_t count = 0;
    if (db_deliveries_give_up(sql, GIVE_UP_AFTER_S, &count, err))
        return err->code;
    stat_add(&given_up, count);
    if (count)
        log_warn("gave up on %lld webhook deliveries", (long long)count);
    return db_deliveries_forget(sql, FORGET_AFTER_S, err);
}

enum rc outbox_measure(struct sql *sql, struct err *err)
{
    struct backlog backlog;
    if (db_deliveries_backlog(sql, &backlog, err))
        return err->code;
    stat_set(&disabled, backlog.disabled_webhooks);
    stat_set(&pending, backlog.pending);
    stat_set(&oldest, backlog.oldest_s);
    return RC_OK;
}
