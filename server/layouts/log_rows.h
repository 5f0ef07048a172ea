/* Reads just enough of a text log to tell what its steps count, and which saves its rows name. The points themselves
 * are read when the log is sent, so a row that is not plain is simply passed over here. */
#pragma once

#include "common/json.h"

/* Calls `take` with each row of CSV or JSON Lines as an object, which it may change but not keep. A line of JSON that
 * is a document with lists of objects gives those too. */
void log_rows_each(const char *text, void (*take)(void *context, json_t *row), void *context);
/* About the most memory that it takes for this text at one time. */
uint64_t log_rows_memory(const char *text);
