/* Checksum lists as sha256sum writes and reads them. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "common/digest.h"

struct sum {
    const char *path; /* without a leading `./`; otherwise unchecked */
    struct digest digest;
    size_t line; /* from 1 */
};

/* In the order of their lines. A path may repeat. */
struct sums {
    struct sum *items;
    size_t count;
};

/* Takes the text and binary (`*`) forms, the BSD form `SHA256 (path) = …`, backslash escapes, CRLF, a BOM, blank lines
 * and `#` comments. Anything else is RC_BAD_CONTENT, naming the line. */
MUST_CHECK enum rc sha256sums_parse(struct arena *arena, const char *text, size_t length, struct sums *out,
                                    struct err *err);
/* Appends one line that `sha256sum -c` accepts. */
void sha256sums_write(struct buf *out, const struct digest *digest, const char *path);
