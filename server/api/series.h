/* Replies that carry curves' points, as JSON or CSV. A long one is streamed, so memory does not grow with it. */
#pragma once

#include "server/http/reply.h"
#include "server/metrics/curve_reader.h"

/* `most_points` 0 thins nothing. `view` must live as long as the request. */
MUST_CHECK enum rc series_reply(struct request *req, const struct curve_view *view, struct curves curves,
                                int64_t most_points, bool as_csv, struct err *err);
