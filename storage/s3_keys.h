/* The keys that sign a request. */
#pragma once

#include "common/text.h"

struct s3_keys {
    const char *access_key;
    const char *secret_key;
    const char *session_token; /* NULL: none */
};

/* An empty token becomes none. */
struct s3_keys s3_keys_copy(struct arena *arena, const struct s3_keys *keys);
bool s3_keys_equal(const struct s3_keys *a, const struct s3_keys *b);
/* Whether the text can be signed and sent in a header as it is: not empty, and without spaces or control characters. */
bool s3_is_word(const char *text);
