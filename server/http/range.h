/* The Range header and entity tags of RFC 9110. Pure functions. */
#pragma once

#include "common/base.h"

enum range_kind {
    RANGE_WHOLE,         /* no header, another unit or several ranges: all may be answered with the whole */
    RANGE_PART,          /* `first` and `length` lie inside the content, and `length` is not 0 */
    RANGE_UNSATISFIABLE, /* `first` is at or past the end */
    RANGE_MALFORMED,
};

struct range {
    enum range_kind kind;
    uint64_t first;
    uint64_t length;
};

/* `header` may be NULL. */
struct range range_parse(const char *header, uint64_t size);

/* Whether a list like `"a", W/"b"` holds `etag`, which has no quotes. Weak tags count only with `allow_weak`. */
bool etag_listed(const char *list, const char *etag, bool allow_weak);
