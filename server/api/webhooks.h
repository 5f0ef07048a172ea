/* The routes of webhooks. Their context is the `struct webhook_service`. */
#pragma once

#include "server/http/route.h"

extern const struct route api_webhook_routes[];
