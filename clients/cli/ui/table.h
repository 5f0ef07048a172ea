/* Aligned tables on standard output, and the short forms of values that go in them. */
#pragma once

#include "clients/cli/ui/term.h"

struct table;

/* `headings` is like "NAME,>SIZE": `>` aligns a column to the right. If all are empty, no heading row is printed. */
struct table *table_new(struct arena *arena, const char *headings);
void table_add_column(struct table *table, const char *heading, bool to_the_right);
/* Cells fill the rows from left to right. Each borrows its text. */
void table_cell(struct table *table, const char *text);
void table_styled(struct table *table, enum style style, const char *text);
void table_print(const struct table *table);

const char *show_int(struct arena *arena, int64_t number);
const char *show_size(struct arena *arena, int64_t bytes);
/* "1 file", "3 files" */
const char *show_count(struct arena *arena, size_t count, const char *noun);
/* "45s", "3m20s", "2h05m", "12d" */
const char *show_duration(struct arena *arena, int64_t seconds);
/* "5m ago" on a terminal; elsewhere the time itself, to the second. "-" for none. */
const char *show_time(struct arena *arena, const char *rfc3339);
/* A number to five digits, a string as it is, a list joined by commas, an object as "a=1 b=2"; "-" for none. */
const char *show_value(struct arena *arena, const json_t *value);
const char *show_member(struct arena *arena, const json_t *object, const char *key);
