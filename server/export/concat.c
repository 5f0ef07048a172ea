#include "server/export/concat.h"

#include <stdlib.h>
#include <string.h>

enum segment_kind {
    SEGMENT_ZEROS,
    SEGMENT_RANGE,
    SEGMENT_GENERATED,
};

/* Never empty; it starts where the one before it ends. */
struct segment {
    uint64_t end;
    enum segment_kind kind;
    union {
        struct {
            int64_t key;
            uint64_t offset;
        } range;
        struct {
            concat_generate_fn *generate;
            void *piece;
        } generated;
    };
};

struct input {
    int64_t key;
    struct source *source; /* NULL: a free slot */
    uint64_t used_at;
};

struct concat {
    struct source source;
    struct arena *arena;
    struct segment *segments;
    size_t count;
    size_t capacity;

    concat_open_fn *open;
    void *context;
    struct input *inputs;
    size_t max_open;
    uint64_t uses;
};

/* The open input with this key, or else the slot that has gone unused for longest. */
static struct input *find_slot(struct concat *concat, int64_t key)
{
    struct input *oldest = &concat->inputs[0];
    for (size_t i = 0; i < concat->max_open; i++) {
        struct input *input = &concat->inputs[i];
        if (input->source && input->key == key)
            return input;
        if (input->used_at < oldest->used_at)
            oldest = input;
    }
    return oldest;
}

enum rc concat_read_input(struct concat *concat, int64_t key, uint64_t offset, void *out, size_t length,
                          struct err *err)
{
    struct input *input = find_slot(concat, key);
    if (!input->source || input->key != key) {
        source_cleanup(&input->source);
        input->key = key;
        if (concat->open(concat->context, key, &input->source, err))
            return err->code;
    }
    input->used_at = ++concat->uses;
    return source_read(input->source, offset, out, length, err);
}

static enum rc read_segment(struct concat *concat, const struct segment *segment, uint64_t offset, void *out,
                            size_t length, struct err *err)
{
    switch (segment->kind) {
    case SEGMENT_RANGE:
        return concat_read_input(concat, segment->range.key, segment->range.offset + offset, out, length, err);
    case SEGMENT_GENERATED:
        return segment->generated.generate(concat, segment->generated.piece, offset, out, length, err);
    case SEGMENT_ZEROS:
        memset(out, 0, length);
        break;
    }
    return RC_OK;
}

static size_t segment_at(const struct concat *concat, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = concat->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (concat->segments[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static enum rc concat_read(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    struct concat *concat = (struct concat *)source;
    size_t done = 0;
    for (size_t i = segment_at(concat, offset); done < length; i++) {
        uint64_t start = i ? concat->segments[i - 1].end : 0;
        size_t step = min_u64(length - done, concat->segments[i].end - (offset + done));
        if (read_segment(concat, &concat->segments[i], offset + done - start, (char *)out + done, step, err))
            return err->code;
        done += step;
    }
    return RC_OK;
}

static void concat_free(struct source *source)
{
    struct concat *concat = (struct concat *)source;
    for (size_t i = 0; i < concat->max_open; i++)
        source_free(concat->inputs[i].source);
    free(concat->segments);
    arena_free(concat->arena);
}

struct concat *concat_new(concat_open_fn *open, void *context, size_t max_open)
{
    struct arena *arena = arena_new();
    struct concat *concat = ARENA_NEW(arena, struct concat, 1);
    concat->source = (struct source){ .read = concat_read, .free = concat_free };
    concat->arena = arena;
    concat->open = open;
    concat->context = context;
    concat->max_open = max_u64(max_open, 1);
    concat->inputs = ARENA_NEW(arena, struct input, concat->max_open);
    return concat;
}

struct source *concat_source(struct concat *concat)
{
    return &concat->source;
}

struct arena *concat_arena(struct concat *concat)
{
    return concat->arena;
}

static void add(struct concat *concat, struct segment segment, uint64_t size)
{
    if (size == 0)
        return;
    if (concat->count == concat->capacity) {
        concat->capacity = max_u64(2 * concat->capacity, 16);
        concat->segments = xrealloc(concat->segments, concat->capacity * sizeof segment);
    }
    concat->source.size += size;
    segment.end = concat->source.size;
    concat->segments[concat->count++] = segment;
}

void concat_add_zeros(struct concat *concat, uint64_t size)
{
    add(concat, (struct segment){ .kind = SEGMENT_ZEROS }, size);
}

void concat_add_range(struct concat *concat, int64_t key, uint64_t offset, uint64_t size)
{
    add(concat, (struct segment){ .kind = SEGMENT_RANGE, .range = { key, offset } }, size);
}

void concat_add_generated(struct concat *concat, concat_generate_fn *generate, void *piece, uint64_t size)
{
    add(concat, (struct segment){ .kind = SEGMENT_GENERATED, .generated = { generate, piece } }, size);
}
