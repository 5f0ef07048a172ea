/* The open connections, and the limits that keep idle and slow ones from starving the rest.
 *
 * Only running requests count against the limit, and those that wait have one of their own. A watchdog closes
 * connections that take too long to send their next request's headers, and is much less patient while the server is
 * full. */
#pragma once

#include "server/http/server.h"

struct clients;
struct client;

struct clients *clients_new(const struct http_config *config);
void clients_free(struct clients *clients);
/* Turns away the requests that are queued. */
void clients_drain(struct clients *clients);
size_t clients_active(struct clients *clients);
/* Whether there are too many connections to keep one alive. */
bool clients_are_crowded(struct clients *clients);
/* Whether a request that had begun by then still runs, apart from those that wait or pause. */
bool clients_have_request_from(struct clients *clients, int64_t began_by_ms);

/* `fd` must stay open until client_remove. */
struct client *client_add(struct clients *clients, int fd);
void client_remove(struct client *client);
int client_fd(const struct client *client);

/* Keeps a copy of the next request's target, as it was sent. */
void client_set_target(struct client *client, const char *target);
const char *client_target(const struct client *client);

/* Counts a request as running until client_end_request; false, counting nothing, if the server is full. One on a route
 * that waits gets a waiter's slot if there is any, and else an ordinary one. `crowd` names the run or project that it
 * is for, or is NULL: one that has many requests running makes its others wait, and so leaves slots to the rest. */
bool client_begin_request(struct client *client, const struct route *route, const char *crowd);
bool client_may_wait(const struct client *client);
void client_note_pause(struct client *client);
void client_end_request(struct client *client);
/* Brackets our own work, during which the client cannot be blamed for silence. */
void client_work_begins(struct client *client);
void client_work_ends(struct client *client, size_t moved_bytes);
