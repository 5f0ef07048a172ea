/* Reads a JSON object by a table of its fields. An absent or null field leaves its target alone.
 * Targets borrow from the object. A field that is not in the table is RC_UNKNOWN_FIELD, naming the nearest known one.
 */
#pragma once

#include "common/json.h"
#include "common/text.h"

enum field_type {
    FIELD_TEXT,    /* const char * */
    FIELD_NAME,    /* const char *; a whole number is taken as its digits (a step as a ref, a job id as an attempt) */
    FIELD_INT,     /* int64_t, within min and max; 3.0 counts as 3 */
    FIELD_NUMBER,  /* double, finite, within min and max */
    FIELD_BOOL,    /* bool */
    FIELD_STRINGS, /* struct strings; a single string counts as a list of one */
    FIELD_OBJECT,  /* json_t * */
    FIELD_ARRAY,   /* json_t * */
    FIELD_ANY,     /* json_t *; the only type whose target is also set by null */
};

struct field {
    const char *name; /* NULL ends the table */
    enum field_type type;
    void *target;
    bool required;
    int64_t min;
    int64_t max; /* 0: no upper limit */
};

/* `what` names the object in messages: "the body", "keep". A NULL object counts as an empty one. */
MUST_CHECK enum rc fields_read(struct arena *arena, const json_t *object, const char *what, const struct field *fields,
                               struct err *err);
