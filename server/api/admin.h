/* GC, scrub and the state of the store. The table's context is the `struct blobs`. */
#pragma once

#include "server/http/route.h"

extern const struct route api_admin_routes[];
