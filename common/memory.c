#include "common/memory.h"

#include <jansson.h>
#include <malloc.h>
#include <stdlib.h>

static _Thread_local int64_t taken_bytes;

/* With the word in which malloc keeps the size. */
static int64_t size_of(void *pointer)
{
    return pointer ? (int64_t)(malloc_usable_size(pointer) + sizeof(size_t)) : 0;
}

void *memory_note(void *pointer)
{
    taken_bytes += size_of(pointer);
    return pointer;
}

void memory_free(void *pointer)
{
    taken_bytes -= size_of(pointer);
    free(pointer);
}

static void *allocate(size_t size)
{
    return memory_note(malloc(size));
}

void memory_count_json(void)
{
    json_set_alloc_funcs(allocate, memory_free);
}

int64_t memory_taken(void)
{
    return taken_bytes;
}

void memory_trim(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
