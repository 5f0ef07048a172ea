/* Answers questions about ranges of a file from the table that format_scan made as the bytes passed, reading again
 * only what the table cannot settle. Both need a reading that has a scan. */
#pragma once

#include "server/formats/reading.h"

/* True for a file without a byte other than zero. */
bool scan_is_blank(const struct format_scan *scan);
uint32_t scan_crc32(struct reading *reading, uint64_t offset, uint64_t length);
/* The range is a whole number of elements. */
bool scan_has_nan(struct reading *reading, const struct dtype *dtype, uint64_t offset, uint64_t length);
