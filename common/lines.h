/* Waiting lines, one for each key, first come first served. They keep a crowd with one key from taking what the others
 * need. A line exists only while somebody is in it. */
#pragma once

#include "common/base.h"

struct lines;
struct line;

/* Each key may always have `share` inside, and more while fewer than `common` are inside for all keys together. */
struct lines *lines_new(size_t share, size_t common);
void lines_free(struct lines *lines);
/* Turns away all who wait, now and from now on. */
void lines_close(struct lines *lines);

/* NULL if the line has not moved for `patience_ms`, which may be 0. A long line that moves is waited for. */
struct line *lines_enter(struct lines *lines, const char *key, int64_t patience_ms);
/* Does nothing with NULL. */
void line_leave(struct line *line);
