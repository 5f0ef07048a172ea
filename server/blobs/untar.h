/* Reads a tar whose bytes are pushed in as they arrive.
 *
 * Order:   untar_begin, untar_write as often as needed, untar_finish; always untar_free. After an error, further calls
 *          repeat it. A file that was begun gets no end_file if the tar fails or is freed first.
 * Threads: the callbacks run on a thread of the reader's, but only while the caller waits in untar_write or
 *          untar_finish, so they may use whatever the caller may. Their error is the one the caller gets.
 * Entries: `./` is stripped from names, folders are skipped, and sparse files arrive with their zeros. Names are passed
 *          on as bytes, unchecked. RC_BAD_TAR for a symlink or a device, a body that is compressed or no tar, a tar
 *          without its two end blocks, and anything but zeros after those. */
#pragma once

#include "common/err.h"

/* A path or target lives until its callback returns. `size` is exact, and may be huge for a sparse file. */
struct untar_handler {
    void *context;
    enum rc (*begin_file)(void *context, const char *path, uint64_t size, struct err *err);
    enum rc (*write)(void *context, const void *bytes, size_t length, struct err *err);
    enum rc (*end_file)(void *context, struct err *err);
    /* A hard link: `path` has the bytes of `target`, which in a sound tar came earlier. */
    enum rc (*link)(void *context, const char *path, const char *target, struct err *err);
};

struct untar;

/* Copies `handler`. */
MUST_CHECK enum rc untar_begin(const struct untar_handler *handler, struct untar **out, struct err *err);
MUST_CHECK enum rc untar_write(struct untar *untar, const void *bytes, size_t length, struct err *err);
MUST_CHECK enum rc untar_finish(struct untar *untar, struct err *err);
void untar_free(struct untar *untar); /* NULL is fine; runs no callback */
