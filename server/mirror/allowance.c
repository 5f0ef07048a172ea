#include "server/mirror/allowance.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/stats.h"
#include "server/mirror/mirror.h"

enum {
    DEFAULT_PAUSE_S = 2,
    MAX_PAUSE_S = 3600,
    AMPLE_SHARE = 10, /* an allowance is ample until one part in this many is used */
};

STAT_COUNTER(pauses, "ckptd_mirror_upstream_pauses_total", "Times that one of the Hub's rate limits was reached.");

struct allowance *allowance_of(struct allowances *allowances, bool with_token, bool api)
{
    return &allowances->items[with_token][api];
}

/* The number after `key` in a header like `"resolvers";r=2998;t=172`, or -1. */
static int64_t parameter(const struct fetch_response *response, const char *header, const char *key)
{
    const char *value = fetch_header(response, header);
    for (const char *at = value; at && (at = strchr(at, ';'));) {
        at += 1 + strspn(at + 1, " ");
        if (text_starts(at, key) && strspn(at + strlen(key), "0123456789") > 0)
            return strtoll(at + strlen(key), NULL, 10);
    }
    return -1;
}

static int64_t window_end_ms(const struct fetch_response *response)
{
    const char *retry_after = fetch_header(response, "Retry-After");
    int64_t seconds = parameter(response, "RateLimit", "t=");
    if (retry_after && !parse_i64(retry_after, &seconds))
        seconds = curl_getdate(retry_after, NULL) - time(NULL);
    else if (!retry_after && seconds < 0)
        seconds = DEFAULT_PAUSE_S;
    return clock_monotonic_ms() + 1000 * (seconds < 1 ? 1 : (int64_t)min_u64((uint64_t)seconds, MAX_PAUSE_S));
}

bool allowance_note(struct allowance *allowance, const struct fetch_response *response)
{
    bool is_refused = response->status == 429 || (response->status == 503 && fetch_header(response, "Retry-After"));
    int64_t left = is_refused ? 0 : parameter(response, "RateLimit", "r=");
    int64_t quota = parameter(response, "RateLimit-Policy", "q=");
    if (left == 0 || (left > 0 && left <= quota - quota / AMPLE_SHARE))
        allowance->scarce_until_ms = window_end_ms(response);
    if (left == 0 && atomic_exchange(&allowance->paused_until_ms, window_end_ms(response)) <= clock_monotonic_ms()) {
        stat_add(&pauses, 1);
        log_warn("mirror: a rate limit of upstream is reached; requests of that kind pause for %lld s",
                 (long long)(allowance_pause_ms(allowance) + 999) / 1000);
    }
    return is_refused;
}

int64_t allowance_pause_ms(const struct allowance *allowance)
{
    return allowance->paused_until_ms - clock_monotonic_ms();
}

bool allowance_is_ample(const struct allowance *allowance)
{
    return allowance->scarce_until_ms <= clock_monotonic_ms();
}

enum rc allowance_refuse(const struct allowance *allowance, struct err *err)
{
    int64_t left_ms = allowance_pause_ms(allowance);
    unsigned seconds = left_ms > 0 ? (unsigned)((left_ms + 999) / 1000) : 1;
    err_set(err, RC_UPSTREAM, "upstream has asked this mirror to slow down");
    err->retry_after_s = seconds;
    return err_hint(err, "Try again in %u s; what is cached is still served.", seconds);
}

bool mirror_is_rate_limit(const struct err *err)
{
    return err->code == RC_UPSTREAM && err->retry_after_s > 0;
}
