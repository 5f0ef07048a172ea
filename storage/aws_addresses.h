/* Where AWS's services are, and which addresses may be asked for keys. Pure functions. */
#pragma once

#include "common/arena.h"
#include "common/err.h"

/* "https://SERVICE.REGION.amazonaws.com" */
const char *aws_service_url(struct arena *arena, const char *service, const char *region);
/* From the two AWS_CONTAINER_CREDENTIALS_…_URI variables, of which the relative one wins. One may be NULL. */
MUST_CHECK enum rc aws_container_url(struct arena *arena, const char *relative_uri, const char *full_uri,
                                     const char **out, struct err *err);
/* Of EC2's instance metadata, without a final slash. `endpoint` and `mode` (IPv4 or IPv6) may be NULL. */
MUST_CHECK enum rc aws_instance_url(struct arena *arena, const char *endpoint, const char *mode, const char **out,
                                    struct err *err);
