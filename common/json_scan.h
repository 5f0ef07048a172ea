/* Looks over JSON text without building its tree, which takes up to 80 times the memory of the text. */
#pragma once

#include "common/json.h"

/* About the most memory that json_parse takes for this text, whether or not it is valid. */
uint64_t json_parse_cost(const char *text, size_t length);

/* The rest take text that ends in a NUL. They find where values end, and leave checking them to the parser. */

/* The length of the object or array that starts the text; of the whole text if that never ends. */
size_t json_container_length(const char *text);
/* Where the array starts that the object at `object` has under `key`, or NULL. The key must be written plainly. */
const char *json_find_array(const char *object, const char *key);

struct json_items {
    const char *document; /* from which errors count lines */
    const char *at;       /* at first, the array's opening bracket */
    size_t count;         /* of the items found so far */
};

/* Finds the text of the array's next item. `*out` is NULL at the end, and `items->at` then past the array. */
MUST_CHECK enum rc json_items_next(struct json_items *items, const char **out, size_t *out_length, struct err *err);
