/* The keys that sign requests: fixed ones, or those of a credentials file that may rotate. Thread-safe. */
#pragma once

#include "storage/s3.h"

struct s3_credentials;

MUST_CHECK enum rc s3_credentials_open(const struct s3_config *config, struct s3_credentials **out, struct err *err);
/* The newest keys, copied into the arena. A file that is absent or half written leaves the last good ones in use. */
struct s3_keys s3_credentials_get(struct s3_credentials *credentials, struct arena *arena);
void s3_credentials_free(struct s3_credentials *credentials);
