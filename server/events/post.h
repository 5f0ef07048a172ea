/* One try at one delivery: where it may go, its body, and its signature as Standard Webhooks specifies. */
#pragma once

#include "common/url.h"
#include "server/db/db.h"
#include "server/model/events.h"
#include "server/model/webhooks.h"

/* What the parts of this folder that deal with webhooks share. Read-only, so any thread may use it. */
struct webhook_service {
    struct db *db;
    struct strings hosts;   /* where deliveries may go: HOST or HOST:PORT, either as a glob */
    const char *public_url; /* NULL: links use the address by which the webhook was made */
};

/* A refusal names no more of the URL than its host. */
MUST_CHECK enum rc post_check_url(const struct webhook_service *service, struct arena *arena, const char *text,
                                  struct url *out, struct err *err);
const char *post_new_secret(struct arena *arena);

struct post {
    const struct webhook *webhook;
    const char *delivery_id;
    const struct event *event;
    /* Called about once a second; false ends the try. May be NULL. */
    bool (*should_go_on)(void *context);
    void *context;
};

/* Blocks for up to 15 s. */
struct receipt post_send(const struct webhook_service *service, struct arena *arena, const struct post *post);
