/* The routes through which eval workers share out checkpoints. */
#pragma once

#include "server/http/route.h"

extern const struct route api_claims_routes[];
