/* What a thread has taken of the heap, for work whose memory cannot be told from its input. */
#pragma once

#include "common/base.h"

/* Makes JSON values count. Call it once, before any other thread runs. */
void memory_count_json(void);
/* The bytes of arenas and JSON values that this thread has allocated, less those that it has freed. Only the
 * difference between two readings means anything. */
int64_t memory_taken(void);

/* Each takes what malloc gave, or NULL: the first counts it and returns it, and the second frees it. */
void *memory_note(void *pointer);
void memory_free(void *pointer);

/* glibc keeps freed memory wherever something small lies above it. This gives that back to the system. */
void memory_trim(void);
