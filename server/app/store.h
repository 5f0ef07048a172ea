/* The store that the flags name, for the commands that also open a second one. */
#pragma once

#include "server/app/app.h"

/* An S3 store at `address`, with the endpoint, region and keys of the flags and the environment, and no cache. */
MUST_CHECK enum rc app_open_s3(struct app *app, const char *address, struct store **out, struct err *err);
