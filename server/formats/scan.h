/* Answers questions about ranges of a file from the table that format_scan made as the bytes passed, reading again
 * only what the table cannot settle. Both need a reading that has a scan. */
#pragma once

#include "server/formats/reading.h"

/* A scan of a file that was not seen, so that every question is answered by reading. */
struct format_scan *scan_without_table(void);
/* True for a file without a byte other than zero. */
bool scan_is_blank(const struct format_scan *scan);
uint32_t scan_crc32(struct reading *reading, uint64_t offset, uint64_t length);

/* In rising order of harm. -Inf counts as finite, since masks hold it. */
enum float_fault {
    FLOATS_FINITE,
    FLOATS_INFINITE,
    FLOATS_NAN,
};

/* The worst in a range, which is a whole number of elements. */
enum float_fault scan_floats(struct reading *reading, const struct dtype *dtype, uint64_t offset, uint64_t length);
