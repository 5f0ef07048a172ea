/* The routes through which eval workers share out checkpoints. Their context is a `struct events_context`. */
#pragma once

#include "server/http/route.h"

extern const struct route api_claims_routes[];
