/* GET /v1/runs: listing, searching and ranking runs. */
#pragma once

#include "server/http/reply.h"

MUST_CHECK enum rc api_list_runs(struct request *req, struct err *err);
