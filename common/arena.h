/* An arena owns small allocations and other resources until it is freed as a whole. One thread at a time. */
#pragma once

#include <jansson.h>

#include "common/base.h"

struct arena;

struct arena *arena_new(void);
/* Runs the deferred calls, last first, then frees the memory. NULL is fine. */
void arena_free(struct arena *arena);
void arena_cleanup(struct arena **arena);
#define AUTO_ARENA __attribute__((cleanup(arena_cleanup)))

/* Zeroed and aligned for any type; never NULL, even for a count of 0. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

/* For an array that only ever grew through this call, from NULL and 0: returns it with room for item `count`. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size) __attribute__((returns_nonnull));

char *arena_strdup(struct arena *arena, const char *text);                 /* NULL gives NULL */
char *arena_strndup(struct arena *arena, const char *text, size_t length); /* exactly `length` bytes, then a NUL */
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

void arena_defer(struct arena *arena, void (*release)(void *), void *resource);
/* Takes over a reference (NULL is fine) and returns it. */
json_t *arena_json(struct arena *arena, json_t *value);
