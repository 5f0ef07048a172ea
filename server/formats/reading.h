/* One pass over one file: a buffered cursor, a memory region, and what has been learnt so far.
 *
 * A failed read is sticky. It looks like the end of the data to the reader that met it, and whoever made the reading
 * checks `failed` before believing anything that was found. */
#pragma once

#include <string.h>

#include "server/formats/formats.h"
#include "server/formats/region.h"
#include "server/formats/tensor.h"

enum {
    CURSOR_WINDOW_BYTES = 64 << 10
};

struct reading {
    struct source *source;
    const struct format_scan *scan; /* NULL: list the tensors, and leave their bytes alone */
    /* The file has passed inspection, so listing need not visit the header of each zip entry, which may cost a request
     * to the store apiece. */
    bool trusted;
    struct leftovers *leftovers; /* if set, every plain value is kept, and goes there (leftovers.h) */
    struct region *region;
    struct err *err;
    bool failed;

    json_t *report;
    struct tensor *tensors; /* in the region */
    struct tensor *last_tensor;
    size_t tensor_count;
    uint64_t work_left;
    uint64_t comparisons; /* of one tensor's name with another's */

    uint64_t at;
    uint64_t end;
    uint64_t window_start;
    size_t window_length;
    uint8_t *window;
};

struct reading *reading_new(struct source *source, const struct format_scan *scan, struct err *err);
void reading_cleanup(struct reading **reading);
#define AUTO_READING __attribute__((cleanup(reading_cleanup)))

void reading_set(struct reading *reading, const char *member, const char *text);
void reading_set_count(struct reading *reading, const char *member, uint64_t count);
/* Each keeps the first of its kind and returns false. Damage is provable; a limit is why the check stopped short; a
 * suspicion is damage only if the file's name claims that format. */
bool reading_damage(struct reading *reading, const char *format, ...) PRINTF_LIKE(2, 3);
bool reading_limit(struct reading *reading, const char *format, ...) PRINTF_LIKE(2, 3);
bool reading_suspect(struct reading *reading, const char *as_format, const char *format, ...) PRINTF_LIKE(3, 4);
bool reading_over_budget(struct reading *reading);
/* Takes from an allowance in proportion to the file's size, so that no file can ask for endless work. */
bool reading_spend(struct reading *reading, uint64_t work);

/* Appends a copy of `tensor`, and of its name, shape and strides. NULL past the budget. */
struct tensor *reading_add_tensor(struct reading *reading, const struct tensor *tensor);
void reading_forget_tensors(struct reading *reading);

/* Reads past the cursor. False if the range is not inside the file. */
bool reading_fetch(struct reading *reading, uint64_t offset, void *out, size_t length);

void cursor_open(struct reading *reading, uint64_t start, uint64_t end);
const uint8_t *cursor_refill(struct reading *reading, size_t length);
/* The next bytes, at most a window of them, valid until the next call. NULL if there are too few. */
static inline const uint8_t *cursor_take(struct reading *reading, size_t length)
{
    if (length > reading->end - reading->at)
        return NULL;
    uint64_t skip = reading->at - reading->window_start;
    if (reading->at < reading->window_start || skip + length > reading->window_length)
        return cursor_refill(reading, length);
    reading->at += length;
    return reading->window + skip;
}
/* All that is left, a window at a time; NULL at the end. */
const uint8_t *cursor_piece(struct reading *reading, size_t *out_length);
bool cursor_skip(struct reading *reading, uint64_t length);
/* A little-endian integer of 1 to 8 bytes. */
bool cursor_number(struct reading *reading, size_t width, uint64_t *out);

static inline uint64_t little_endian(const uint8_t *bytes, size_t width)
{
    uint64_t value = 0;
    memcpy(&value, bytes, width);
    return value;
}
