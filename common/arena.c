#include "common/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

/* Under AddressSanitizer every allocation gets a block of its own, so that overruns are caught. */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum {
    OWN_BLOCK_FROM_BYTES = 0
};
#else
enum {
    OWN_BLOCK_FROM_BYTES = 2048
};
#endif

enum {
    SHARED_BLOCK_BYTES = 16384,
    FIRST_ARRAY_ITEMS = 8,
};

struct block {
    struct block *next;
    alignas(max_align_t) char bytes[];
};

struct deferred {
    struct deferred *next;
    void (*release)(void *);
    void *resource;
};

struct arena {
    struct block *blocks;
    struct deferred *deferred;
    char *spare;
    size_t spare_bytes;
};

struct arena *arena_new(void)
{
    return xcalloc(1, sizeof(struct arena));
}

void arena_free(struct arena *arena)
{
    if (!arena)
        return;
    while (arena->deferred) {
        struct deferred *call = arena->deferred;
        arena->deferred = call->next;
        call->release(call->resource);
    }
    while (arena->blocks) {
        struct block *block = arena->blocks;
        arena->blocks = block->next;
        memory_free(block);
    }
    free(arena);
}

void arena_cleanup(struct arena **arena)
{
    arena_free(TAKE(*arena));
}

static char *add_block(struct arena *arena, struct block *block)
{
    block->next = arena->blocks;
    arena->blocks = memory_note(block);
    return block->bytes;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
        abort();
    if (bytes + 1 > OWN_BLOCK_FROM_BYTES)
        return add_block(arena, xcalloc(1, sizeof(struct block) + bytes));

    bytes = (max_u64(bytes, 1) + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
    if (bytes > arena->spare_bytes) {
        arena->spare = add_block(arena, xmalloc(sizeof(struct block) + SHARED_BLOCK_BYTES));
        arena->spare_bytes = SHARED_BLOCK_BYTES;
    }
    char *piece = arena->spare;
    arena->spare += bytes;
    arena->spare_bytes -= bytes;
    return memset(piece, 0, bytes);
}

/* The capacity is implied by the count: the next power of two, and FIRST_ARRAY_ITEMS at least. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
{
    if (!items)
        return arena_alloc(arena, FIRST_ARRAY_ITEMS, size);
    if (count < FIRST_ARRAY_ITEMS || (count & (count - 1)) != 0)
        return items;
    return memcpy(arena_alloc(arena, 2 * count, size), items, count * size);
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_strndup(arena, text, strlen(text)) : NULL;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_alloc(arena, length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    return arena_strdup(arena, text);
}

void arena_defer(struct arena *arena, void (*release)(void *), void *resource)
{
    struct deferred *call = ARENA_NEW(arena, struct deferred, 1);
    *call = (struct deferred){ .next = arena->deferred, .release = release, .resource = resource };
    arena->deferred = call;
}

static void release_json(void *value)
{
    json_decref(value);
}

json_t *arena_json(struct arena *arena, json_t *value)
{
    if (value)
        arena_defer(arena, release_json, value);
    return value;
}
