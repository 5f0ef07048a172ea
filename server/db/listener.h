/* A connection of its own, outside the pool, that hears what the triggers of migration 0013 announce. One thread. */
#pragma once

#include "server/db/db.h"

enum channel {
    CHANNEL_EVENTS,   /* an event has committed; the topic is its action */
    CHANNEL_CLAIMS,   /* a checkpoint may be waiting for a worker; the topic is a metric */
    CHANNEL_WEBHOOKS, /* a webhook was made */
};

/* An empty text stands for any. */
struct notice {
    enum channel channel;
    const char *project;
    const char *run;
    const char *topic;
};

/* `notice` lasts for the call. */
typedef void notice_fn(void *context, const struct notice *notice);

/* What commits after this has returned is heard. */
MUST_CHECK enum rc db_listener_open(struct db *db, struct db_connection **out, struct err *err);
void db_listener_close(struct db_connection *listener);
/* Passes on what has arrived, without blocking. Call it first, and then whenever db_listener_fd can be read. */
MUST_CHECK enum rc db_listener_read(struct db_connection *listener, notice_fn *heard, void *context, struct err *err);
int db_listener_fd(const struct db_connection *listener);
