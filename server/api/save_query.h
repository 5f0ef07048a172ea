/* What the query and headers of a saving request say. */
#pragma once

#include "server/api/api.h"
#include "server/registry/intake.h"
#include "server/registry/save.h"

/* The parameters that api_save_request reads; routes add `files` where it means something. */
#define SAVE_QUERY "attempt draft append replace check kind tag+ m.*"

/* For a file, `files=N` makes a counted draft. With `lists_all` it is left in `file_count`, for the caller to check. */
MUST_CHECK enum rc api_save_request(struct request *req, bool lists_all, struct save_request *out, struct err *err);

/* The members of a JSON body that mark a checkpoint. Each may be NULL or empty. */
struct body_marks {
    json_t *metrics;
    json_t *meta;
    struct strings tags;
    const char *kind;
};

#define BODY_MARKS_FIELDS(marks)                                                                                       \
    { .name = "metrics", .type = FIELD_OBJECT, .target = &(marks).metrics },                                           \
        { .name = "meta", .type = FIELD_OBJECT, .target = &(marks).meta },                                             \
        { .name = "tags", .type = FIELD_STRINGS, .target = &(marks).tags },                                            \
    {                                                                                                                  \
        .name = "kind", .type = FIELD_TEXT, .target = &(marks).kind                                                    \
    }

/* From `m.NAME=`, `tag=` and `kind=`, and then from `body`. */
MUST_CHECK enum rc api_save_marks(struct request *req, const struct body_marks *body, struct save_marks *out,
                                  struct err *err);
/* The attempt of the query or of the body, which must agree. */
MUST_CHECK enum rc api_save_attempt(struct request *req, const char *in_body, const char **out, struct err *err);

/* The body's digest, size and offset. `in_path` is a digest that the route's path gives, or NULL. */
MUST_CHECK enum rc api_incoming(struct request *req, const char *in_path, struct incoming *out, struct err *err);
