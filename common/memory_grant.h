/* Leave to take memory, which work that grows with a request's body asks for as it goes on. */
#pragma once

#include "common/err.h"

/* One of zeros allows anything. */
struct memory_grant {
    enum rc (*claim)(void *context, uint64_t bytes, struct err *err);
    void *context;
};

/* `bytes` is all that the work holds, and is about to take. An error must end the work. */
MUST_CHECK static inline enum rc memory_grant_claim(const struct memory_grant *grant, uint64_t bytes, struct err *err)
{
    return grant->claim ? grant->claim(grant->context, bytes, err) : RC_OK;
}
