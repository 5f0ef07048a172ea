/* File system calls that finish their job or say why not. */
#pragma once

#include <sys/types.h>

#include "common/buf.h"
#include "common/err.h"

MUST_CHECK enum rc file_write_all(int fd, const void *bytes, size_t length, struct err *err);
MUST_CHECK enum rc file_write_at(int fd, uint64_t offset, const void *bytes, size_t length, struct err *err);
/* RC_IO if the file ends first. */
MUST_CHECK enum rc file_read_at(int fd, uint64_t offset, void *out, size_t length, struct err *err);
/* Appends the file to `out`. RC_NOT_FOUND if it is absent, RC_TOO_LARGE past `max_bytes`. */
MUST_CHECK enum rc file_load(const char *path, size_t max_bytes, struct buf *out, struct err *err);
/* Durable and atomic: a temporary file beside `path`, sync, rename, sync the folder. */
MUST_CHECK enum rc file_replace(const char *path, const void *bytes, size_t length, mode_t mode, struct err *err);

/* Like mkdir -p; syncs the parent of each folder that it makes. */
MUST_CHECK enum rc dir_make(const char *path, mode_t mode, struct err *err);
MUST_CHECK enum rc dir_sync(const char *path, struct err *err);
MUST_CHECK enum rc dir_sync_parent(const char *path, struct err *err);
/* Like rm -rf; follows no link. */
MUST_CHECK enum rc dir_remove_tree(const char *path, struct err *err);
