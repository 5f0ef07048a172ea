/* The request target: its path and its query, split first and decoded afterwards, so that %2F is never a separator. */
#pragma once

#include "server/http/request.h"

struct query {
    struct query_item *items;
    size_t count;
};

/* `path` starts with `/`. Segments are UTF-8 and may be empty, `.` or `..`. */
MUST_CHECK enum rc uri_split_path(struct arena *arena, const char *path, struct strings *out, struct err *err);
/* `text` is what follows the `?`. */
MUST_CHECK enum rc uri_parse_query(struct arena *arena, const char *text, struct query *out, struct err *err);
/* Holds a query to the words of a route's `query`. */
MUST_CHECK enum rc uri_check_query(struct arena *arena, const struct query *query, const struct strings *allowed,
                                   struct err *err);
