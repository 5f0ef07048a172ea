/* A growing byte string on the heap. Start from `AUTO_BUF struct buf text = { 0 };`. */
#pragma once

#include "common/base.h"

struct buf {
    char *data; /* NUL-terminated once anything was added */
    size_t length;
    size_t capacity;
};

void buf_add(struct buf *buf, const void *bytes, size_t length);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char byte);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_truncate(struct buf *buf, size_t length);
/* The content; "" when empty. */
const char *buf_text(const struct buf *buf);
/* Hands the content to the caller, who frees it, and leaves `buf` empty. Never NULL. */
char *buf_detach(struct buf *buf);
void buf_free(struct buf *buf);
#define AUTO_BUF __attribute__((cleanup(buf_free)))
