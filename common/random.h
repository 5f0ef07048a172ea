/* Unpredictable bytes from the operating system. Aborts if there are none. */
#pragma once

#include "common/base.h"

void random_bytes(void *out, size_t size);
/* Writes `digits` lower-case hex digits and a NUL. Returns `out`. */
char *random_hex(char *out, size_t digits);
/* A positive number, for a row that no sequence need number. */
int64_t random_id(void);
