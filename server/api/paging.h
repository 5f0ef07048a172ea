/* Lists: `limit` and `cursor` in, `{"items", "next"}` out. A cursor is the sort key of a page's last item, as a JSON
 * array, in an encoding that clients treat as opaque. */
#pragma once

#include "server/http/reply.h"

/* The query parameters that api_page reads. */
#define PAGE_QUERY "limit cursor"

struct page {
    int64_t limit;
    json_t *cursor; /* NULL on the first page */
};

/* `shape` has a letter per member of the cursor: `i` integer, `f` number, `s` string, `t` Unix time in
 * microseconds. Another cursor is refused. */
MUST_CHECK enum rc api_page(struct request *req, const char *shape, struct page *out, struct err *err);
/* These give 0 or NULL on the first page. */
int64_t page_int(const struct page *page, size_t index);
double page_double(const struct page *page, size_t index);
const char *page_text(const struct page *page, size_t index);

/* Ask for `limit` + 1 items, then call this: it cuts `count` to the limit, and says whether there is another page. */
bool page_cut(const struct page *page, size_t *count);
/* Takes over both. `next` is NULL on the last page. */
json_t *page_to_json(json_t *items, json_t *next);
