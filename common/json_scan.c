#include "common/json_scan.h"

#include <string.h>

#define JSON_SPACE " \t\r\n"

/* What jansson's nodes take from glibc's malloc on a 64-bit machine. */
enum {
    OBJECT_BYTES = 224,
    ARRAY_BYTES = 128,
    NUMBER_BYTES = 32,
    STRING_BYTES = 48,
    MEMBER_BYTES = 56,
    /* A place in an array, and in an object's hash table. Both double as they fill. */
    SLOT_BYTES = 12,
    BUCKET_BYTES = 24,
    /* While it reads a word or a string, the parser keeps its text in a buffer that doubles. */
    LEXER_COPIES = 3,
};

static uint64_t allocation(size_t bytes)
{
    return max_u64(32, (bytes + 8 + 15) / 16 * 16);
}

/* `length` may be SIZE_MAX for text that ends in a NUL. */
static size_t string_length(const char *text, size_t length)
{
    size_t at = 1;
    while (at < length && text[at] && text[at] != '"')
        at += text[at] == '\\' && at + 1 < length && text[at + 1] ? 2 : 1;
    return at + (at < length && text[at]);
}

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static bool ends_word(char byte)
{
    return is_space(byte) || byte == ',' || byte == ':' || byte == '"' || (byte | 0x20) == '{' || (byte | 0x20) == '}';
}

static uint64_t word_cost(const char *word, size_t length)
{
    enum {
        INT64_DIGITS = 19
    };
    char first = word[length > 1 && word[0] == '-'];
    if (first == 't' || first == 'f' || first == 'n')
        return 0;
    /* NaN, the infinities and integers past 64 bits become strings. */
    bool may_be_string = first == 'N' || first == 'I' || (length >= INT64_DIGITS && !memchr(word, '.', length)) ||
                         (length > 4 && (word[length - 4] | 0x20) == 'e' && word[length - 3] != '-');
    return may_be_string ? STRING_BYTES + allocation(length + sizeof "\"\\u0000\"") : NUMBER_BYTES;
}

uint64_t json_parse_cost(const char *text, size_t length)
{
    uint64_t cost = 0;
    size_t longest = 0;
    for (size_t at = 0, size = 1; at < length; at += size, size = 1) {
        if (text[at] == '{' || text[at] == '[') {
            cost += SLOT_BYTES + (text[at] == '{' ? OBJECT_BYTES : ARRAY_BYTES);
        } else if (text[at] == '"') {
            size = string_length(text + at, length - at);
            size_t next = at + size;
            while (next < length && is_space(text[next]))
                next++;
            bool is_key = next < length && text[next] == ':';
            cost += is_key ? BUCKET_BYTES - SLOT_BYTES + allocation(MEMBER_BYTES + size - 1)
                           : SLOT_BYTES + STRING_BYTES + allocation(size + 1);
        } else if (!ends_word(text[at])) {
            while (at + size < length && !ends_word(text[at + size]))
                size++;
            cost += SLOT_BYTES + word_cost(text + at, size);
        }
        longest = max_u64(longest, size);
    }
    return max_u64(cost, (uint64_t)LEXER_COPIES * longest);
}

size_t json_container_length(const char *text)
{
    size_t depth = 0;
    const char *at = text;
    for (; *at; at += *at == '"' ? string_length(at, SIZE_MAX) : 1) {
        if (*at == '{' || *at == '[')
            depth++;
        else if ((*at == '}' || *at == ']') && depth-- <= 1)
            return (size_t)(at + 1 - text);
    }
    return (size_t)(at - text);
}

static size_t value_length(const char *text)
{
    if (*text == '{' || *text == '[')
        return json_container_length(text);
    return *text == '"' ? string_length(text, SIZE_MAX) : strcspn(text, ",]}" JSON_SPACE);
}

static const char *skip_space(const char *text)
{
    while (is_space(*text))
        text++;
    return text;
}

/* Of several members with one key the last counts, as in the parser. */
const char *json_find_array(const char *object, const char *key)
{
    const char *found = NULL;
    for (const char *at = object; *at == (at == object ? '{' : ',');) {
        const char *name = skip_space(at + 1);
        size_t name_length = *name == '"' ? string_length(name, SIZE_MAX) : 0;
        const char *colon = skip_space(name + name_length);
        if (!name_length || *colon != ':')
            break;
        const char *value = skip_space(colon + 1);
        if (name_length == strlen(key) + 2 && memcmp(name + 1, key, name_length - 2) == 0)
            found = *value == '[' ? value : NULL;
        at = skip_space(value + value_length(value));
    }
    return found;
}

enum rc json_items_next(struct json_items *items, const char **out, size_t *out_length, struct err *err)
{
    const char *mark = skip_space(items->at);
    const char *item = *mark ? skip_space(mark + 1) : mark;
    if (items->count ? *mark == ']' : *item == ']') {
        items->at = (items->count ? mark : item) + 1;
        *out = NULL;
        return RC_OK;
    }
    if (items->count && *mark != ',')
        return json_refuse(items->document, mark, "',' or ']' expected", err);
    *out = item;
    *out_length = value_length(item);
    items->at = item + *out_length;
    items->count++;
    return RC_OK;
}
