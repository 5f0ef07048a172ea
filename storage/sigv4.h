/* AWS Signature Version 4, in the Authorization header, for the service `s3`. Pure functions. */
#pragma once

#include "common/text.h"

enum {
    SIGV4_STAMP_SIZE = sizeof "20130524T000000Z"
};

struct sigv4_pair {
    const char *name; /* NULL ends a list */
    const char *value;
};

struct sigv4_request {
    const char *method;
    const char *path;                 /* percent-encoded, as it is sent */
    const char *query;                /* from sigv4_query */
    const struct sigv4_pair *headers; /* all are signed; names in lower case, in any order */
    const char *payload_hash;
    const char *stamp;
    const char *region;
    const char *access_key;
    const char *secret_key;
};

char *sigv4_stamp(int64_t unix_us, char out[SIGV4_STAMP_SIZE]);
/* The query string in canonical form, which is also how it is sent. Pairs with a NULL value are left out. */
const char *sigv4_query(struct arena *arena, const struct sigv4_pair *pairs);
/* The value of the Authorization header. */
const char *sigv4_authorization(struct arena *arena, const struct sigv4_request *request);
