#include "server/http/uri.h"

#include <string.h>

enum {
    QUERY_MAX_ITEMS = 1000,
    ECHO_MAX_BYTES = 200,
};

static enum rc decode(struct arena *arena, const char *text, size_t length, enum rc code, const char **out,
                      struct err *err)
{
    int shown = (int)min_u64(length, ECHO_MAX_BYTES);
    const char *decoded = percent_decode(arena, text, length);
    if (!decoded) {
        err_set(err, code, "'%.*s' in the URL has a malformed escape or %%00", shown, text);
        return err_hint(err, "Write a literal %% as %%25.");
    }
    if (!text_is_utf8(decoded, strlen(decoded))) {
        err_set(err, code, "'%.*s' in the URL is not UTF-8", shown, text);
        return err_hint(err, "Encode the text as UTF-8, then percent-encode those bytes.");
    }
    *out = decoded;
    return RC_OK;
}

enum rc uri_split_path(struct arena *arena, const char *path, struct strings *out, struct err *err)
{
    struct strings segments = { 0 };
    while (*path == '/') {
        size_t length = strcspn(++path, "/");
        const char *segment = NULL;
        if (decode(arena, path, length, RC_BAD_PATH, &segment, err))
            return err->code;
        strings_add(arena, &segments, segment);
        path += length;
    }
    *out = segments;
    return RC_OK;
}

static enum rc parse_item(struct arena *arena, char *text, struct query_item *out, struct err *err)
{
    size_t name_length = strcspn(text, "=");
    char *value = text + name_length + (text[name_length] == '=');
    out->had_plus = strchr(value, '+') != NULL;
    out->bare = !text[name_length];
    for (char *plus = strchr(text, '+'); plus; plus = strchr(plus, '+'))
        *plus = ' ';
    if (decode(arena, text, name_length, RC_BAD_REQUEST, &out->name, err))
        return err->code;
    return decode(arena, value, strlen(value), RC_BAD_REQUEST, &out->value, err);
}

enum rc uri_parse_query(struct arena *arena, const char *text, struct query *out, struct err *err)
{
    struct query query = { 0 };
    char *rest = NULL;
    for (char *item = strtok_r(arena_strdup(arena, text), "&", &rest); item; item = strtok_r(NULL, "&", &rest)) {
        if (query.count == QUERY_MAX_ITEMS) {
            err_set(err, RC_TOO_LARGE, "the query has more than %d parameters", QUERY_MAX_ITEMS);
            return err_hint(err, "Send long lists in a JSON body.");
        }
        query.items = arena_grow(arena, query.items, query.count, sizeof *query.items);
        if (parse_item(arena, item, &query.items[query.count++], err))
            return err->code;
    }
    *out = query;
    return RC_OK;
}

/* The word of `allowed` that admits this name, or NULL. */
static const char *find_rule(const struct strings *allowed, const char *name)
{
    for (size_t i = 0; i < allowed->count; i++) {
        const char *rule = allowed->items[i];
        size_t stem = strcspn(rule, "*+");
        if (strncmp(rule, name, stem) == 0 && (rule[stem] == '*' || !name[stem]))
            return rule;
    }
    return NULL;
}

static enum rc refuse_unknown(struct arena *arena, const char *name, const struct strings *allowed, struct err *err)
{
    name = arena_strndup(arena, name, strnlen(name, ECHO_MAX_BYTES));
    if (allowed->count == 0) {
        err_set(err, RC_UNKNOWN_PARAMETER, "unknown parameter '%s'", name);
        return err_hint(err, "This route takes no parameters: leave out the query.");
    }

    AUTO_BUF struct buf listing = { 0 };
    struct strings candidates = { 0 };
    const char *dot = strchr(name, '.');
    for (size_t i = 0; i < allowed->count; i++) {
        const char *rule = allowed->items[i];
        int stem = (int)strcspn(rule, "*+");
        bool prefix = rule[stem] == '*';
        const char *suffix = dot ? dot + 1 : name;
        strings_add(arena, &candidates, arena_printf(arena, "%.*s%s", stem, rule, prefix ? suffix : ""));
        buf_printf(&listing, "%s%.*s%s", i ? ", " : "", stem, rule, prefix ? "NAME" : "");
    }
    const char *nearest = text_nearest(name, candidates.items, candidates.count);
    err_set(err, RC_UNKNOWN_PARAMETER, "unknown parameter '%s'; the nearest is '%s'", name, nearest);
    return err_hint(err, "Did you mean '%s'? This route takes: %s.", nearest, buf_text(&listing));
}

static bool seen_before(const struct query *query, size_t index)
{
    for (size_t i = 0; i < index; i++) {
        if (text_equal(query->items[i].name, query->items[index].name))
            return true;
    }
    return false;
}

enum rc uri_check_query(struct arena *arena, const struct query *query, const struct strings *allowed, struct err *err)
{
    for (size_t i = 0; i < query->count; i++) {
        const char *name = query->items[i].name;
        const char *rule = find_rule(allowed, name);
        if (!rule)
            return refuse_unknown(arena, name, allowed, err);
        if (!text_equal(rule, "*") && !text_ends(rule, "+") && seen_before(query, i)) {
            err_set(err, RC_BAD_REQUEST, "the parameter '%.*s' is given twice", ECHO_MAX_BYTES, name);
            return err_hint(err, "Give it once.");
        }
    }
    return RC_OK;
}
