#include "server/api/paging.h"

#include <string.h>

enum {
    PAGE_DEFAULT = 100,
    PAGE_MAX = 1000,
};

/* Far off, and within what the database takes as a time. */
#define LAST_TIME_US (INT64_C(1) << 53)

static bool has_kind(const json_t *member, char kind)
{
    double number;
    switch (kind) {
    case 'f':
        return json_to_double(member, &number);
    case 't':
        return json_is_integer(member) && json_integer_value(member) >= 0 && json_integer_value(member) <= LAST_TIME_US;
    default:
        return json_typeof(member) == (kind == 'i' ? JSON_INTEGER : JSON_STRING);
    }
}

static bool has_shape(const json_t *cursor, const char *shape)
{
    if (json_array_size(cursor) != strlen(shape))
        return false;
    for (size_t i = 0; shape[i]; i++)
        if (!has_kind(json_array_get(cursor, i), shape[i]))
            return false;
    return true;
}

enum rc api_page(struct request *req, const char *shape, struct page *out, struct err *err)
{
    *out = (struct page){ .limit = PAGE_DEFAULT };
    const char *cursor = request_query(req, "cursor");
    if (request_query_int(req, "limit", 1, PAGE_MAX, &out->limit, err))
        return err->code;
    if (!cursor || !*cursor)
        return RC_OK;

    size_t size = strlen(cursor) / 2;
    char *text = arena_alloc(req->arena, size + 1, 1);
    if (text_is_hex(cursor, 2 * size) && hex_decode(cursor, size, text))
        out->cursor = json_parse_stored(req->arena, text);
    if (out->cursor && has_shape(out->cursor, shape))
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "the cursor is not one that this list gave out");
    return err_hint(err, "pass the \"next\" of the page before, with the same other parameters");
}

int64_t page_int(const struct page *page, size_t index)
{
    return json_integer_value(json_array_get(page->cursor, index));
}

double page_double(const struct page *page, size_t index)
{
    double value = 0;
    return page->cursor && json_to_double(json_array_get(page->cursor, index), &value) ? value : 0;
}

const char *page_text(const struct page *page, size_t index)
{
    return json_string_value(json_array_get(page->cursor, index));
}

bool page_cut(const struct page *page, size_t *count)
{
    bool more = *count > (uint64_t)page->limit;
    if (more)
        *count = (size_t)page->limit;
    return more;
}

json_t *page_to_json(json_t *items, json_t *next)
{
    AUTO_BUF struct buf text = { 0 };
    AUTO_FREE char *cursor = NULL;
    if (next) {
        json_write(&text, next, 0);
        json_decref(next);
        cursor = xmalloc(2 * text.length + 1);
        hex_encode(text.data, text.length, cursor);
    }
    return json_pack("{s:o, s:s?}", "items", items, "next", cursor);
}
