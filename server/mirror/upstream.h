/* One request to upstream, through its redirects.
 *
 * The server's token goes to upstream's origin only. A redirect is followed only to upstream's host and to the listed
 * ones, never from https to http, and to another repo only if that name is admitted too. Once a rate limit is reached,
 * nothing that counts against it is sent until it ends. */
#pragma once

#include "common/fetch.h"
#include "server/mirror/mirror.intern.h"

/* The second choice is tried when the first is refused. */
enum credentials {
    ANONYMOUS_ONLY,
    ANONYMOUS_FIRST,
    ANONYMOUS_UNLESS_PAUSED, /* as the last, but a rate limit also leads to the token */
    TOKEN_FIRST,
};

struct upstream_request {
    const char *repo;
    const char *organization; /* in place of `repo`: below /api/organizations/NAME. RC_NOT_FOUND if there is none */
    bool api;                 /* below /api/models/REPO or the like, not /REPO */
    const char *tail;         /* the rest of the URL, encoded: "resolve/main/a%20b" */
    const char *link;         /* a next page, to be asked in place of `tail` */
    enum credentials credentials;
    const char *range;
    int64_t patience_ms;             /* how long a rate limit may be waited out */
    void (*on_pause)(void *context); /* called with `fetch.context` before such a wait; may be NULL */
    /* Only `method`, `on_body`, `on_progress` and `context` are read. A HEAD ends as soon as it knows the file. */
    struct fetch_request fetch;
};

/* Set as far as the exchange got, also when it fails. */
struct upstream_reply {
    struct fetch_response response;
    const char *url;
    const char *repo; /* after renames */
    bool with_token;
    bool refused_anonymously;
    bool transient; /* asking again may help */
    /* What upstream's own origin said about a file; NULL or SIZE_UNKNOWN for what it did not. */
    const char *commit;
    const char *etag;
    uint64_t size;
};

/* RC_OK for a 2xx. RC_NO_FILE comes with `out->commit`. Other errors as in mirror.h, or those of `on_body`. */
MUST_CHECK enum rc upstream_call(struct mirror *mirror, struct sql *sql, const struct upstream_request *request,
                                 struct upstream_reply *out, struct err *err);
/* The same, for the bytes of a file that upstream is known to have listed. It sets the request's `repo` and `tail`. */
MUST_CHECK enum rc upstream_get_file(struct mirror *mirror, struct sql *sql, const struct mirror_file *file,
                                     struct upstream_request request, struct upstream_reply *out, struct err *err);
/* The reply's body, which the arena owns. */
MUST_CHECK enum rc upstream_json(struct arena *arena, const struct upstream_reply *reply, json_t **out,
                                 struct err *err);
/* The absolute URL of the reply's next page, or NULL. */
const char *upstream_next_page(struct arena *arena, const struct upstream_reply *reply);
const char *upstream_file_tail(struct arena *arena, const char *revision, const char *path);
enum rc upstream_no_organization(const char *name, struct err *err);
/* RC_UPSTREAM, for an answer that cannot be used. */
enum rc upstream_distrust(struct err *err, const char *format, ...) PRINTF_LIKE(2, 3);
