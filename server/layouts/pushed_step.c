#include "server/layouts/pushed_step.h"

#include <string.h>

#include "common/text.h"

#define FOLDER "checkpoint-"
#define WORD "step "

/* The number that starts the text, if one of `ends` or the text's end follows it. */
static int64_t leading_number(const char *text, const char *ends)
{
    size_t digits = strspn(text, "0123456789");
    char number[NUMBER_TEXT_SIZE] = { 0 };
    int64_t value = -1;
    if (digits >= sizeof number || !strchr(ends, text[digits]))
        return -1;
    return parse_i64(memcpy(number, text, digits), &value) ? value : -1;
}

int64_t layouts_step_of_path(const char *path)
{
    return text_starts(path, FOLDER) && strchr(path, '/') ? leading_number(path + strlen(FOLDER), "/") : -1;
}

int64_t layouts_step_of_summary(const char *summary)
{
    for (const char *word = strcasestr(summary, WORD); word; word = strcasestr(word + 1, WORD))
        if (word == summary || strchr(" (", word[-1]))
            return leading_number(word + strlen(WORD), " ,):");
    return -1;
}
