/* The routes below /v1/mirror. Their table has the `struct mirror` as context. */
#pragma once

#include "server/http/route.h"

extern const struct route mirror_routes[];
