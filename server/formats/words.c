#include "server/formats/words.h"

#include <string.h>
#include <strings.h>

bool words_include(const char *list, const char *word, size_t length)
{
    while (*list) {
        const char *end = strchrnul(list, ' ');
        if ((size_t)(end - list) == length && strncasecmp(list, word, length) == 0)
            return true;
        list = *end ? end + 1 : end;
    }
    return false;
}

bool words_occur(const char *list, const char *name, size_t length)
{
    for (size_t at = 0, word; at < length; at += word + 1) {
        word = min_u64(strcspn(name + at, "_-/.@: "), length - at);
        if (words_include(list, name + at, word))
            return true;
    }
    return false;
}
