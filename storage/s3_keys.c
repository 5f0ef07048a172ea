#include "storage/s3_keys.h"

#include <string.h>

struct s3_keys s3_keys_copy(struct arena *arena, const struct s3_keys *keys)
{
    bool has_token = keys->session_token && keys->session_token[0];
    return (struct s3_keys){
        .access_key = arena_strdup(arena, keys->access_key),
        .secret_key = arena_strdup(arena, keys->secret_key),
        .session_token = has_token ? arena_strdup(arena, keys->session_token) : NULL,
    };
}

bool s3_keys_equal(const struct s3_keys *a, const struct s3_keys *b)
{
    return text_equal(a->access_key, b->access_key) && text_equal(a->secret_key, b->secret_key) &&
           text_equal(a->session_token, b->session_token);
}

bool s3_is_word(const char *text)
{
    return text[0] && !strchr(text, ' ') && !text_has_control(text, strlen(text));
}
