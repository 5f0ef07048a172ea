/* The Hub's rate limits, as its answers describe them. It counts API calls apart from files, and a token's requests
 * apart from the anonymous ones of an address, so each of the four has a pause of its own. Any thread may call. */
#pragma once

#include <stdatomic.h>

#include "common/fetch.h"

struct allowance {
    _Atomic int64_t paused_until_ms;
    _Atomic int64_t scarce_until_ms;
};

struct allowances {
    struct allowance items[2][2];
};

struct allowance *allowance_of(struct allowances *allowances, bool with_token, bool api);
/* Learns from an answer. True if that answer turns the request away until the pause is over. */
bool allowance_note(struct allowance *allowance, const struct fetch_response *response);
/* How long nothing should be sent; 0 or less if it may be now. */
int64_t allowance_pause_ms(const struct allowance *allowance);
/* Whether so little of it has been used that a request that we could do without costs nobody anything. */
bool allowance_is_ample(const struct allowance *allowance);
/* RC_UPSTREAM, with the time to wait. */
enum rc allowance_refuse(const struct allowance *allowance, struct err *err);
