#include "server/db/listener.h"

#include <string.h>

#include "common/text.h"
#include "server/db/connection.h"

static const char *const CHANNEL_NAMES[] = {
    [CHANNEL_EVENTS] = "ckptd_events",
    [CHANNEL_CLAIMS] = "ckptd_claims",
    [CHANNEL_WEBHOOKS] = "ckptd_webhooks",
};

/* It is idle for as long as nothing happens, which a server of version 14 or later may be set to forbid. */
static const char LISTEN[] = "SET application_name = 'ckptd listener';"
                             "SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout';"
                             "LISTEN ckptd_events; LISTEN ckptd_claims; LISTEN ckptd_webhooks";

enum rc db_listener_open(struct db *db, struct db_connection **out, struct err *err)
{
    struct db_connection *listener = NULL;
    if (connection_open(pool_url(db), &listener, err))
        return err->code;
    if (connection_script(listener, LISTEN, NULL, err)) {
        connection_close(listener);
        return err->code;
    }
    *out = listener;
    return RC_OK;
}

void db_listener_close(struct db_connection *listener)
{
    connection_close(listener);
}

int db_listener_fd(const struct db_connection *listener)
{
    return PQsocket(listener->pg);
}

/* The payload is PROJECT/RUN/TOPIC, and only the topic may hold a slash. */
static void pass_on(PGnotify *notification, notice_fn *heard, void *context)
{
    char *rest = notification->extra;
    struct notice notice = { .project = strsep(&rest, "/") };
    notice.run = rest ? strsep(&rest, "/") : "";
    notice.topic = rest ? rest : "";
    for (size_t i = 0; i < COUNT_OF(CHANNEL_NAMES); i++) {
        notice.channel = (enum channel)i;
        if (text_equal(notification->relname, CHANNEL_NAMES[i]))
            heard(context, &notice);
    }
}

enum rc db_listener_read(struct db_connection *listener, notice_fn *heard, void *context, struct err *err)
{
    if (connection_consume(listener, err))
        return err->code;
    for (PGnotify *notification = PQnotifies(listener->pg); notification; notification = PQnotifies(listener->pg)) {
        pass_on(notification, heard, context);
        PQfreemem(notification);
    }
    return RC_OK;
}
