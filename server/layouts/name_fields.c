#include "server/layouts/name_fields.h"

#include <ctype.h>
#include <string.h>

#include "common/names.h"
#include "common/text.h"
#include "server/formats/facts.h"
#include "server/formats/words.h"

/* The length of the number that starts the text, as Python formats one. */
static size_t number_length(const char *text)
{
    static const char digits[] = "0123456789";
    size_t length = text[0] == '-';
    if (text_starts(text + length, "nan") || text_starts(text + length, "inf"))
        return length + 3;
    length += strspn(text + length, digits);
    if (text[length] == '.' && isdigit((unsigned char)text[length + 1]))
        length += 1 + strspn(text + length + 1, digits);
    if (text[length] == 'e' && text[length + 1] && strchr("+-", text[length + 1]) &&
        isdigit((unsigned char)text[length + 2]))
        length += 2 + strspn(text + length + 2, digits);
    return length;
}

json_t *name_fields(struct arena *arena, const char *path)
{
    json_t *fields = arena_json(arena, json_object());
    const char *at = path_base(path);
    for (const char *equals; (equals = strchr(at, '='));) {
        const char *key = equals;
        while (key > at && !strchr("-, ", key[-1]))
            key--;
        key += strspn(key, "_.");
        const char *after_prefix = memmem(key, (size_t)(equals - key), "_val_", strlen("_val_"));
        if (after_prefix && at == path_base(path) && !words_include("avg mean best", key, (size_t)(after_prefix - key)))
            key = after_prefix + 1; /* unet_val_loss=0.25 */
        size_t length = number_length(equals + 1);
        double value;
        if (key < equals && parse_double(arena_strndup(arena, equals + 1, length), &value))
            json_object_set_new(fields, arena_strndup(arena, key, (size_t)(equals - key)), json_from_double(value));
        at = equals + 1 + length;
    }
    return fields;
}

json_t *name_scores(struct arena *arena, const char *path)
{
    json_t *scores = arena_json(arena, json_object());
    json_t *fields = words_occur("last", path_base(path), strlen(path_base(path))) ? NULL : name_fields(arena, path);
    const char *name;
    json_t *value;
    json_object_foreach (fields, name, value)
        if (facts_names_measure(name) || words_include("val valid validation eval test", name, strcspn(name, "_")))
            json_object_set(scores, name, value);
    return scores;
}
