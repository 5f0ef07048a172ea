/* The OpenAPI 3.1 description. It is made from the route tables, so that it cannot drift, with the bodies in schemas/
 * and the words in descriptions/. `make docs` makes the manual's reference from it.
 *
 * Each file in descriptions/ is a topic, with a `tag` and its `routes` by "METHOD PATH". A route may have a
 * `description`, a `body`, and texts by name under `query`, `headers` and `errors`. A parameter that it does not
 * describe takes its text from the `query` of its file, or else from that of the first file. */
#pragma once

#include "server/http/route.h"

MUST_CHECK enum rc openapi_build(struct arena *arena, const struct route_table *tables, size_t table_count,
                                 const char *base_url, json_t **out, struct err *err);
