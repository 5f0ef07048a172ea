/* Calls to the server. Redirects are never followed, so the token reaches `url` and nothing else.
 * A `struct api` is read-only and may be shared by threads. A refusal arrives in `err` with the server's code and hint.
 */
#pragma once

#include "common/fetch.h"
#include "common/json.h"

struct api {
    const char *url;   /* without a closing slash */
    const char *token; /* NULL: none */
    int64_t retry_for_ms;
    bool awaits_work; /* a request is answered when long work is done, so silence is no failure */
};

/* One outage. Start from zero, and zero it again when bytes have moved. */
struct retry {
    int64_t since_ms;
    unsigned tries;
};

/* If the failure is passing and there is time left, waits and returns true. */
bool api_retry(const struct api *api, struct retry *retry, struct err *err);

/* One try. `request.url` is a path on the server. Any status but 2xx is an error, and `err->passing` says whether to
 * try again. */
MUST_CHECK enum rc api_exchange(const struct api *api, struct arena *arena, struct fetch_request request,
                                struct fetch_response *out, struct err *err);
/* The arena owns the reply; an empty body is an empty object. */
MUST_CHECK enum rc api_parse_reply(const struct api *api, struct arena *arena, const struct fetch_response *response,
                                   json_t **out, struct err *err);
/* Both of the above, with retries, for a body that is not JSON. */
MUST_CHECK enum rc api_request(const struct api *api, struct arena *arena, struct fetch_request request, json_t **out,
                               struct err *err);
/* JSON in and out, with retries. `body` and `out` may be NULL. */
MUST_CHECK enum rc api_call(const struct api *api, struct arena *arena, const char *method, const char *path,
                            const json_t *body, json_t **out, struct err *err);
/* The same, for a write that has a precondition in `header`, or whose status tells a repeat from a first time. `header`
 * and `out_status` may be NULL too. */
MUST_CHECK enum rc api_send(const struct api *api, struct arena *arena, const char *method, const char *path,
                            const char *header, const json_t *body, json_t **out, unsigned *out_status,
                            struct err *err);
MUST_CHECK enum rc api_get(const struct api *api, struct arena *arena, const char *path, json_t **out, struct err *err);
/* The items of a list, page after page, as one array. `most` 0 takes all. */
MUST_CHECK enum rc api_list(const struct api *api, struct arena *arena, const char *path, size_t most, json_t **out,
                            struct err *err);

/* `path` with one more query parameter, or as it is if `value` is NULL. */
const char *api_query(struct arena *arena, const char *path, const char *name, const char *value);

/* Members of a reply, with a harmless value where one is absent. */
const char *member_text(const json_t *object, const char *key);
int64_t member_int(const json_t *object, const char *key);
bool member_flag(const json_t *object, const char *key);
