/* Gets keys, once, from the source that the chain has chosen. */
#pragma once

#include <stdatomic.h>

#include "storage/aws_chain.h"

struct aws_grant {
    struct s3_keys keys;
    int64_t expires_us; /* Unix time; 0 if the source names none */
};

/* Whether asking it runs a program or sends a request, and so may take long. */
bool aws_source_issues(const struct aws_source *source);
/* `*out` lives in the arena. `cancelled` cuts the wait short, and may be NULL. No message holds a key or a token. */
MUST_CHECK enum rc aws_source_ask(const struct aws_source *source, struct arena *arena, const atomic_bool *cancelled,
                                  struct aws_grant *out, struct err *err);
