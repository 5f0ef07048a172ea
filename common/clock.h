/* Time. Expiry that several servers must agree on uses the database's clock instead. */
#pragma once

#include <pthread.h>
#include <time.h>

#include "common/base.h"

enum {
    TIME_TEXT_SIZE = 32
};

int64_t clock_unix_us(void);
int64_t clock_monotonic_ms(void);
int64_t clock_monotonic_us(void);
void clock_sleep_ms(int64_t duration_ms);
/* That long from now on CLOCK_MONOTONIC, for pthread_cond_clockwait. */
struct timespec clock_deadline(int64_t duration_ms);
/* Lets pthread_cond_timedwait take such a deadline. For code that `ckpt` is built of: glibc has clockwait from 2.30. */
void clock_cond_init(pthread_cond_t *cond);
/* "2026-01-31T12:00:00.000Z". Returns `out`. */
char *clock_format(int64_t unix_us, char out[TIME_TEXT_SIZE]);
/* RFC 3339, with any offset. */
bool clock_parse(const char *text, int64_t *out_unix_us);
/* The pause before retry number `tries` (from 1): doubles from `first_ms` up to `most_ms`, with jitter. */
int64_t clock_backoff_ms(unsigned tries, int64_t first_ms, int64_t most_ms);
