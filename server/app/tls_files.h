/* Keeps the server's certificate in step with the files of --tls-cert and --tls-key. */
#pragma once

#include "server/app/app.h"

/* Puts the pair to use. A server also gets a job that reads the files every `every_ms`, unless that is 0.
 * Call before any thread starts. The paths must last as long as the process. */
MUST_CHECK enum rc tls_files_open(struct app *app, const char *chain_path, const char *key_path, int64_t every_ms,
                                  struct err *err);
/* Reads the files at once, and logs what came of it. Any thread may call it. */
void tls_files_reload(void);
