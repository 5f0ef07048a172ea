/* A source made of segments laid end to end: zeros, generated pieces and ranges of other sources, its inputs.
 *
 * Order:  concat_new, add the segments, then read through concat_source. Freeing that source frees everything.
 * Inputs: named by a key, such as a blob id. Each is opened when first read, and at most `max_open` stay open. */
#pragma once

#include "common/source.h"

struct concat;

typedef enum rc concat_open_fn(void *context, int64_t key, struct source **out, struct err *err);
/* Fills `out` with `length` bytes of the piece, from `offset` within it. Must give the same bytes every time. */
typedef enum rc concat_generate_fn(struct concat *concat, void *piece, uint64_t offset, void *out, size_t length,
                                   struct err *err);

struct concat *concat_new(concat_open_fn *open, void *context, size_t max_open);
/* The same pointer at any time; its size grows with each segment. */
struct source *concat_source(struct concat *concat);
/* Lives as long as the source: the place for pieces and for what they need. */
struct arena *concat_arena(struct concat *concat);

void concat_add_zeros(struct concat *concat, uint64_t size);
void concat_add_range(struct concat *concat, int64_t key, uint64_t offset, uint64_t size);
void concat_add_generated(struct concat *concat, concat_generate_fn *generate, void *piece, uint64_t size);

/* For a generated piece that draws on the inputs. */
MUST_CHECK enum rc concat_read_input(struct concat *concat, int64_t key, uint64_t offset, void *out, size_t length,
                                     struct err *err);
