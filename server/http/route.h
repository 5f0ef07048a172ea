/* Routes: one row states what a request may carry and who may send it. The dispatcher authenticates, checks the query
 * and applies limits before it reads a body. A GET row also answers HEAD. */
#pragma once

#include "common/caller.h"
#include "common/err.h"

struct request;

enum body_kind {
    BODY_NONE,
    BODY_BUFFERED, /* in memory before `handle` runs: JSON, CSV, a form */
    BODY_STREAM,   /* `begin`, `chunk` for each piece, then `handle` */
};

struct route {
    const char *method; /* NULL ends a table */
    /* `{name}` matches one segment and a final `{name...}` the rest, which may be empty. Values are percent-decoded
     * after splitting. A `{project}` is checked against the caller's globs. The first matching row wins. */
    const char *path;
    enum scope scope;
    /* SCOPE_ADMIN with no `{project}` is for admins of all projects, unless the handler keeps to the caller's globs. */
    bool checks_projects;
    bool checks_role; /* it is a write, but admits more than writers, and its handler refuses the others */
    bool for_people;  /* also admits a person who has signed in, whatever their role */
    bool when_busy;   /* answered even past the connection limit, and never queued */
    /* Answered even if the database's disk is short, as every GET and DELETE is, and every route for readers. For
     * writes that store nothing, free space, or keep something from being lost. */
    bool when_full;
    /* Its handler calls request_wait. Its requests count against the limit on waiters, not the one on connections, and
     * they work a few at a time, so that thousands which wake together leave the database to others. */
    bool waits;
    /* The query parameters, separated by spaces. `m.*` is a prefix, `tag+` may repeat, and `*` admits anything. */
    const char *query;
    enum body_kind body;
    uint64_t max_body_bytes; /* for BODY_BUFFERED; 0: the server's JSON limit */
    unsigned json_trees;     /* how many times the memory of its parsed body a request takes; 0: three */

    /* Runs before the body is read. If it fails or replies, the body is not needed: a client that waits for
     * 100 Continue sends none. Register what it opens with the request's arena. */
    enum rc (*begin)(struct request *req, struct err *err);
    enum rc (*chunk)(struct request *req, const void *bytes, size_t length, struct err *err);
    /* Runs once the whole body has arrived, and never for a cut one. Replies, or fails. */
    enum rc (*handle)(struct request *req, struct err *err);
    /* Told of a failure before it is sent, also of one that came before the caller was known. May be NULL. */
    void (*failed)(struct request *req, const struct err *err);

    /* For /openapi.json, which has every /v1 row with a `handle`, and others that have a summary. Schemas are named in
     * server/api/schemas/, and `|` joins choices. */
    const char *summary;
    const char *takes;   /* the body: a schema name, "bytes" or "text" */
    const char *returns; /* "200:Checkpoint 201:Checkpoint 204"; a schema name, "bytes" or "text" after each status */
};

struct route_table {
    const struct route *routes;
    void *context; /* becomes req->context */
    /* Describes a failure with the reply_ calls. NULL: the `{"error": {…}}` of /v1. */
    void (*render_error)(struct request *req, const struct err *err);
    const char *errors; /* for /openapi.json: what `render_error` may give, written like `takes`. May be NULL */
};
