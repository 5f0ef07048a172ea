/* A checkpoint's files as a tar of known length that can be read at any offset. */
#pragma once

#include "server/blobs/blobs.h"
#include "server/model/registry.h"

/* The same files and time always give the same bytes: regular files of mode 0644 in the order given, no folder entries,
 * and pax headers only where a name or size needs one. Copies what it needs from `files`. A blob is opened when its
 * bytes are first read, so that is when damage shows. */
MUST_CHECK enum rc export_tar(struct blobs *blobs, const struct file *files, size_t count, int64_t mtime_us,
                              struct source **out, struct err *err);
