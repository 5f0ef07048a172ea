/* Who sent a request: the dispatcher's access check. */
#pragma once

#include "server/http/request.h"

#define SESSION_COOKIE "ckptd_session"

/* `context` is the struct access. */
enum rc api_identify(void *context, struct request *req, struct err *err);
/* Refuses a request that a page of another site made a browser send. */
MUST_CHECK enum rc api_check_origin(const struct request *req, struct err *err);
