/* A byte source: a known number of bytes that can be read at any offset.
 * Stored blobs, spool files, generated archives and running mirror fills are all sources, so one reply path serves
 * them and one set of format readers parses them. A source has one user at a time; reading forward is the fast case. */
#pragma once

#include "common/arena.h"
#include "common/err.h"

struct source {
    uint64_t size;
    /* Fills all of `out` or fails. The range lies inside the source. */
    enum rc (*read)(struct source *source, uint64_t offset, void *out, size_t length, struct err *err);
    void (*free)(struct source *source);
};

/* A range past the end is RC_INTERNAL: check untrusted offsets first. */
MUST_CHECK enum rc source_read(struct source *source, uint64_t offset, void *out, size_t length, struct err *err);
void source_free(struct source *source); /* NULL is fine */
void source_cleanup(struct source **source);
#define AUTO_SOURCE __attribute__((cleanup(source_cleanup)))
/* Lets the arena free the source, and returns it. */
struct source *source_in_arena(struct arena *arena, struct source *source);

struct source *source_from_memory(const void *bytes, size_t size); /* borrows the bytes */
struct source *source_from_fd(int fd, uint64_t size); /* takes over the descriptor; a short file is RC_IO */
