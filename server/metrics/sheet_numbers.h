/* Numbers as spreadsheets write them: 1,234.5 and 1.234,5, 1 234, 12.5%, a typographic minus, (3) for -3. */
#pragma once

#include "server/metrics/metric_rows.h"

enum {
    PLAIN_NUMBER_SIZE = 128
};

/* The decimal mark that this cell must have been written with; DECIMAL_UNKNOWN if it is no number, has no mark, or
 * could be read both ways, as 1,234 can. */
enum decimal_mark sheet_number_mark(const char *cell);
/* Rewrites the cell as a program would write it. False if it is not a number with that decimal mark. */
bool sheet_number_plain(const char *cell, enum decimal_mark mark, char out[PLAIN_NUMBER_SIZE]);
