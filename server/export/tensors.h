/* The tensors of a checkpoint, a page at a time. Names and shapes are read from the files, and NaN from their reports.
 */
#pragma once

#include "server/blobs/blobs.h"
#include "server/model/registry.h"

/* Tensors come by file, and within a file in the order in which it has them. */
struct tensor_place {
    const char *path; /* NULL: the very start, or the very end */
    int64_t index;
};

/* Appends up to `limit` {file, name, dtype, shape, nan} to `items`, and moves `place` to the next tensor. `files` need
 * their reports. With `glob`, only the files that match it count. */
MUST_CHECK enum rc export_tensors(struct blobs *blobs, const struct files *files, const char *glob, size_t limit,
                                  struct tensor_place *place, json_t *items, struct err *err);

json_t *export_shape_to_json(const uint64_t *shape, size_t rank);
