#include "common/clock.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/random.h"

static int64_t read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_unix_us(void)
{
    return read_us(CLOCK_REALTIME);
}

int64_t clock_monotonic_us(void)
{
    return read_us(CLOCK_MONOTONIC);
}

int64_t clock_monotonic_ms(void)
{
    return clock_monotonic_us() / 1000;
}

void clock_sleep_ms(int64_t duration_ms)
{
    struct timespec left = { .tv_sec = duration_ms / 1000, .tv_nsec = duration_ms % 1000 * 1000000 };
    while (duration_ms > 0 && nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

char *clock_format(int64_t unix_us, char out[TIME_TEXT_SIZE])
{
    time_t seconds = unix_us / 1000000 - (unix_us % 1000000 < 0);
    unsigned ms = (unsigned)((unix_us % 1000000 + 1000000) % 1000000 / 1000);
    struct tm utc;
    gmtime_r(&seconds, &utc);
    size_t length = strftime(out, TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", &utc);
    snprintf(out + length, TIME_TEXT_SIZE - length, ".%03uZ", ms);
    return out;
}

/* Reads exactly `digits` digits, at most `most`, then one of the characters in `then` unless that is empty. */
static bool take_part(const char **text, int digits, int most, const char *then, int *out)
{
    *out = 0;
    for (int i = 0; i < digits; i++, ++*text) {
        if (!isdigit((unsigned char)**text))
            return false;
        *out = *out * 10 + (**text - '0');
    }
    return *out <= most && (!*then || (**text && strchr(then, *(*text)++)));
}

static bool take_seconds(const char **text, int64_t *out)
{
    struct tm utc = { 0 };
    int year, month, day, second;
    if (!take_part(text, 4, 9999, "-", &year) || !take_part(text, 2, 12, "-", &month) ||
        !take_part(text, 2, 31, "Tt ", &day) || !take_part(text, 2, 23, ":", &utc.tm_hour) ||
        !take_part(text, 2, 59, ":", &utc.tm_min) || !take_part(text, 2, 60, "", &second))
        return false;
    utc.tm_year = year - 1900;
    utc.tm_mon = month - 1;
    utc.tm_mday = day;
    *out = timegm(&utc) + second;
    return month > 0 && utc.tm_mday == day; /* timegm moves a day that does not exist into another month */
}

static bool parse_offset(const char *text, int64_t *out_seconds)
{
    char sign = *text++;
    int hours = 0;
    int minutes = 0;
    if (sign == '+' || sign == '-') {
        if (!take_part(&text, 2, 23, ":", &hours) || !take_part(&text, 2, 59, "", &minutes))
            return false;
    } else if (sign != 'Z' && sign != 'z') {
        return false;
    }
    *out_seconds = (int64_t)(hours * 60 + minutes) * (sign == '-' ? -60 : 60);
    return !*text;
}

bool clock_parse(const char *text, int64_t *out_unix_us)
{
    int64_t seconds, offset;
    int64_t us = 0;
    if (!take_seconds(&text, &seconds))
        return false;
    if (*text == '.' && isdigit((unsigned char)text[1])) {
        text++;
        for (int64_t place = 100000; isdigit((unsigned char)*text); place /= 10)
            us += place * (*text++ - '0');
    }
    if (!parse_offset(text, &offset))
        return false;
    *out_unix_us = (seconds - offset) * 1000000 + us;
    return true;
}

int64_t clock_backoff_ms(unsigned tries, int64_t first_ms, int64_t most_ms)
{
    uint64_t pause = (uint64_t)first_ms;
    for (unsigned i = 1; i < tries && pause < (uint64_t)most_ms; i++)
        pause *= 2;
    pause = min_u64(pause, (uint64_t)most_ms);
    uint64_t noise;
    random_bytes(&noise, sizeof noise);
    return (int64_t)(pause - noise % (pause / 2 + 1));
}

struct timespec clock_deadline(int64_t duration_ms)
{
    int64_t at_us = clock_monotonic_us() + duration_ms % 1000 * 1000;
    return (struct timespec){ .tv_sec = at_us / 1000000 + duration_ms / 1000, .tv_nsec = at_us % 1000000 * 1000 };
}

void clock_cond_init(pthread_cond_t *cond)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
}
