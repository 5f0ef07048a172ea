/* Holds the keys that sign requests, and keeps them fresh. A file is read again when it changes. Keys that a program or
 * a service issues are renewed by a thread of their own, so no request waits for that. Thread-safe.
 *
 * Order: s3_credentials_open, s3_credentials_start, any of the next two, s3_credentials_free. */
#pragma once

#include "storage/s3.h"

struct s3_credentials;

/* Chooses the source, and checks what can be checked without running or sending anything. */
MUST_CHECK enum rc s3_credentials_open(const struct s3_config *config, struct s3_credentials **out, struct err *err);
/* Waits for the first keys. */
MUST_CHECK enum rc s3_credentials_start(struct s3_credentials *credentials, struct err *err);
/* The newest keys, copied into the arena. While their source fails, the last good ones stay in use. */
struct s3_keys s3_credentials_get(struct s3_credentials *credentials, struct arena *arena);
/* Says that S3 no longer knows these keys. Returns whether new ones are being asked for. */
bool s3_credentials_refused(struct s3_credentials *credentials, const struct s3_keys *keys);
void s3_credentials_free(struct s3_credentials *credentials);
