/* The steps of POST R/metrics. A text is held whole, and an event file is read as it arrives. */
#pragma once

#include "server/http/reply.h"

MUST_CHECK enum rc api_log_begin(struct request *req, struct err *err);
MUST_CHECK enum rc api_log_chunk(struct request *req, const void *bytes, size_t length, struct err *err);
MUST_CHECK enum rc api_log_finish(struct request *req, struct err *err);
