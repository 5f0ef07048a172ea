#include "common/source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"

enum rc source_read(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    if (offset > source->size || length > source->size - offset)
        return err_set(err, RC_INTERNAL, "read of %zu bytes at %" PRIu64 " in a source of %" PRIu64, length, offset,
                       source->size);
    return length ? source->read(source, offset, out, length, err) : RC_OK;
}

void source_free(struct source *source)
{
    if (source && source->free)
        source->free(source);
}

void source_cleanup(struct source **source)
{
    source_free(TAKE(*source));
}

static void release_source(void *source)
{
    source_free(source);
}

struct source *source_in_arena(struct arena *arena, struct source *source)
{
    arena_defer(arena, release_source, source);
    return source;
}

struct memory_source {
    struct source source;
    const char *bytes;
};

static enum rc memory_read(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    (void)err;
    memcpy(out, ((struct memory_source *)source)->bytes + offset, length);
    return RC_OK;
}

static void memory_free(struct source *source)
{
    free(source);
}

struct source *source_from_memory(const void *bytes, size_t size)
{
    struct memory_source *memory = xmalloc(sizeof *memory);
    *memory = (struct memory_source){ { .size = size, .read = memory_read, .free = memory_free }, bytes };
    return &memory->source;
}

struct fd_source {
    struct source source;
    int fd;
};

static enum rc fd_read(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    return file_read_at(((struct fd_source *)source)->fd, offset, out, length, err);
}

static void fd_free(struct source *source)
{
    cleanup_fd(&((struct fd_source *)source)->fd);
    free(source);
}

struct source *source_from_fd(int fd, uint64_t size)
{
    struct fd_source *file = xmalloc(sizeof *file);
    *file = (struct fd_source){ { .size = size, .read = fd_read, .free = fd_free }, fd };
    return &file->source;
}
