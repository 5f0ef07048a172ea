/* Writing for people. Names come from the server and from the disk, so every line is stripped of control characters
 * before it reaches a terminal. Safe from any thread. */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "common/json.h"

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_GOOD,
    STYLE_NOTICE,
    STYLE_BAD,
    STYLE_ACCENT,
};

void term_set_quiet(bool quiet);
/* A terminal that can redraw a line. */
bool term_is_live(FILE *stream);
bool term_is_utf8(void);
size_t term_columns(FILE *stream);
/* How many columns the text takes once written. */
size_t term_text_width(const char *text);

/* Appends the text, made safe, in the style that `stream` can show. */
void term_paint(struct buf *out, FILE *stream, enum style style, const char *text);
/* Writes what term_paint has prepared, and a newline. */
void term_put(FILE *stream, const struct buf *line);
void term_line(FILE *stream, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
void term_vline(FILE *stream, enum style style, const char *format, va_list arguments) PRINTF_LIKE(3, 0);
/* A line on standard error, unless --quiet. */
void term_notice(const char *format, ...) PRINTF_LIKE(1, 2);
void term_json(const json_t *value, unsigned indent);

/* Shows a line on standard error that the next output replaces. NULL removes it. */
void term_status(const char *text);
bool term_shows_status(void);
