/* The OpenAPI 3.1 description, made from the route tables and the files in schemas/, so that it cannot drift. */
#pragma once

#include "server/http/route.h"

MUST_CHECK enum rc openapi_build(struct arena *arena, const struct route_table *tables, size_t table_count,
                                 const char *base_url, json_t **out, struct err *err);
