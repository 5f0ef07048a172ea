/* Queries on webhooks, and on the holds by which one server at a time sends to each. */
#pragma once

#include "server/db/db.h"
#include "server/model/webhooks.h"

/* Of `webhooks w`, for the query files in this folder. */
#define WEBHOOK_DISABLED                                                                                               \
    "(CASE WHEN w.gone THEN 'gone' ELSE coalesce((SELECT CASE WHEN t.revoked_at IS NOT NULL THEN 'token_revoked'"      \
    " WHEN t.expires_at <= now() THEN 'token_expired' END FROM tokens t WHERE t.id = w.token_id),"                     \
    " (SELECT CASE WHEN p.endings > w.person_endings THEN 'person_ended'"                                              \
    " WHEN NOT (p.rights @> w.person_rights OR 'admin:*' = ANY (p.rights)) THEN 'rights_lost' END"                     \
    " FROM people p WHERE p.id = w.person_id)) END)"
#define WEBHOOK_IS_ACTIVE "(w.deleted_at IS NULL AND " WEBHOOK_DISABLED " IS NULL)"

/* Fills in `number`, `since_seq` and `created_us`. */
MUST_CHECK enum rc db_webhook_insert(struct sql *sql, struct webhook *webhook, struct err *err);
/* Also one that was deleted. */
MUST_CHECK enum rc db_webhook_find(struct sql *sql, const char *id, struct webhook *out, struct err *err);
/* All that are not deleted, oldest first. */
MUST_CHECK enum rc db_webhooks_all(struct sql *sql, struct webhooks *out, struct err *err);
MUST_CHECK enum rc db_webhook_delete(struct sql *sql, const char *id, struct err *err);
MUST_CHECK enum rc db_webhook_mark_gone(struct sql *sql, const char *id, struct err *err);

/* Holds each active webhook that has a delivery due and no holder, and gives their ids. */
MUST_CHECK enum rc db_webhooks_hold(struct sql *sql, const char *holder, int64_t duration_ms, struct strings *out,
                                    struct err *err);
/* `out->id` is NULL if the hold is another's by now, or the webhook is no longer active. */
MUST_CHECK enum rc db_webhook_renew(struct sql *sql, const char *id, const char *holder, int64_t duration_ms,
                                    struct webhook *out, struct err *err);
/* Nobody takes it up again for `pause_s`. */
MUST_CHECK enum rc db_webhook_release(struct sql *sql, const char *id, const char *holder, int64_t pause_s,
                                      struct err *err);
/* How soon db_webhooks_hold may find something, unless new deliveries come: at least 1, or 0 for never. */
MUST_CHECK enum rc db_webhooks_next_due(struct sql *sql, int64_t *out_in_ms, struct err *err);
