/* One HTTP exchange through libcurl, for the S3 driver, the mirror and the command line.
 * Only http and https; redirects are never followed and nothing is decompressed. The usual proxy variables apply.
 * So do CURL_CA_BUNDLE and SSL_CERT_FILE. Connections are kept between calls; a callback may itself call fetch. */
#pragma once

#include "common/source.h"
#include "common/text.h"

struct fetch_response {
    unsigned status;
    struct strings headers; /* "Name: value", of the final response */
    const char *body;       /* NUL-terminated; empty where `on_body` took it */
    size_t body_length;
    bool untrusted; /* the one member that a failure sets: the server's certificate could not be verified */
};

struct fetch_request {
    const char *method; /* NULL: GET */
    const char *url;
    struct strings headers; /* "Name: value" */

    /* The body is `body_length` bytes of `body`, or of `body_source` from `body_offset`. */
    const void *body;
    struct source *body_source;
    uint64_t body_offset;
    uint64_t body_length;
    bool expect_continue;
    bool direct; /* past any proxy, for a service on this very machine */

    /* Takes the body of a 2xx response, whose status and headers are already set. Its error ends the exchange. */
    enum rc (*on_body)(void *context, const struct fetch_response *response, const void *bytes, size_t length,
                       struct err *err);
    /* Called about once a second and as bytes move. False ends the exchange with RC_NETWORK. */
    bool (*on_progress)(void *context, uint64_t sent_bytes, uint64_t received_bytes);
    void *context;

    size_t max_body_bytes;      /* for a body kept in memory; 0: 64 MiB. Past it, RC_TOO_LARGE */
    int64_t connect_timeout_ms; /* 0: 10 s */
    int64_t stall_timeout_ms;   /* with no byte moving; 0: 60 s */
    int64_t total_timeout_ms;   /* 0: none */
};

/* Call once before threads start. */
void fetch_init(void);
/* RC_OK for any complete response, whatever its status; RC_NETWORK otherwise. Messages leave out the URL's query. */
MUST_CHECK enum rc fetch(struct arena *arena, const struct fetch_request *request, struct fetch_response *out,
                         struct err *err);
/* The first header of that name, in any case, or NULL. */
const char *fetch_header(const struct fetch_response *response, const char *name);
