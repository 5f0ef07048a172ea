#include "server/http/server.h"

#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/http/address.h"
#include "server/http/certificate.h"
#include "server/http/exchange.h"

enum {
    /* Holds the headers, and bounds a piece of an upload at half of it. Resident for every kept-alive connection. */
    CONNECTION_MEMORY_BYTES = 256 * 1024,
    /* Only what a thread touches is resident. */
    THREAD_STACK_BYTES = 2 * 1024 * 1024,
    /* Past its own limit libmicrohttpd resets connections, so leave room to answer 503 and to evict idle ones. */
    SPARE_CONNECTIONS = 1024,
};

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *client = client_add(server->clients,
                             MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        client_remove(*client);
}

/* The only place where libmicrohttpd shows the target before decoding it. */
static void *on_target(void *context, const char *target, struct MHD_Connection *connection)
{
    (void)context;
    client_set_target(exchange_client(connection), target ? target : "");
    return NULL;
}

static struct MHD_Daemon *start_daemon(struct http_server *server)
{
    const struct http_config *config = server->config;
    const struct MHD_OptionItem options[] = {
        { MHD_OPTION_LISTEN_SOCKET, server->listen_fd, NULL },
        { MHD_OPTION_CONNECTION_LIMIT, (intptr_t)(config->max_connections + config->max_waiters + SPARE_CONNECTIONS),
          NULL },
        { MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY_BYTES, NULL },
        { MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_BYTES, NULL },
        { MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server },
        { MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)on_target, server },
        { MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)exchange_completed, server },
        { config->tls ? MHD_OPTION_HTTPS_CERT_CALLBACK2 : MHD_OPTION_END, 0, (void *)certificate_present },
        { MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)"NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
        { MHD_OPTION_END, 0, NULL },
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    if (config->tls)
        flags |= MHD_USE_TLS;
    return MHD_start_daemon(flags, 0, NULL, NULL, exchange_step, server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

enum rc http_server_start(const struct http_config *config, struct http_server **out, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct http_server *server = ARENA_NEW(arena, struct http_server, 1);
    const char *bound = NULL;
    if (address_listen(arena, config->listen, &server->listen_fd, &bound, err))
        return err->code;

    server->draining_fd = eventfd(0, EFD_CLOEXEC);
    if (server->draining_fd < 0)
        return err_errno(err, "start the HTTP server");
    server->config = config;
    server->url = arena_printf(arena, "%s://%s", config->tls ? "https" : "http", bound);
    server->router = router_build(arena, config->tables, config->table_count);
    server->traffic = traffic_new(arena, &server->router);
    server->turns = turns_new(arena, &server->router, config->waiter_turns);
    server->budget = budget_new(arena, config->body_memory_bytes);
    server->clients = clients_new(config);
    server->daemon = start_daemon(server);
    if (!server->daemon) {
        clients_free(server->clients);
        close(server->draining_fd);
        return err_set(err, RC_INTERNAL, "libmicrohttpd could not start on %s", bound);
    }
    server->arena = TAKE(arena);
    *out = server;
    return RC_OK;
}

const char *http_server_url(const struct http_server *server)
{
    return server->url;
}

void http_server_drain(struct http_server *server)
{
    if (atomic_exchange(&server->draining, true))
        return;
    eventfd_write(server->draining_fd, 1);
    clients_drain(server->clients);
    MHD_quiesce_daemon(server->daemon);
    /* Otherwise new clients would still connect, and hang. */
    shutdown(server->listen_fd, SHUT_RDWR);
}

size_t http_server_active(struct http_server *server)
{
    return clients_active(server->clients);
}

bool http_server_has_transfer(struct http_server *server, int64_t began_by_ms)
{
    return clients_have_request_from(server->clients, began_by_ms);
}

void http_server_stop(struct http_server *server)
{
    http_server_drain(server);
    MHD_stop_daemon(server->daemon);
    close(server->listen_fd);
    close(server->draining_fd);
    clients_free(server->clients);
    arena_free(server->arena);
}
