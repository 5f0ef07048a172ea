/* How full a disk is, and the part of it that is kept free. */
#pragma once

#include "common/err.h"

struct disk_space {
    uint64_t total_bytes; /* 0 on a file system that tells no size */
    uint64_t free_bytes;
    uint64_t reserve_bytes; /* `min_free_bytes`, or a quarter of the disk if that is less */
};

MUST_CHECK enum rc disk_space_measure(const char *folder, uint64_t min_free_bytes, struct disk_space *out,
                                      struct err *err);
