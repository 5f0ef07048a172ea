#include "common/buf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Makes room for `extra` more bytes and the NUL. */
static void reserve(struct buf *buf, size_t extra)
{
    if (buf->capacity - buf->length > extra)
        return;
    if (extra > PTRDIFF_MAX - buf->length)
        abort();
    buf->capacity = max_u64(buf->length + extra + 1, max_u64(2 * buf->capacity, 128));
    buf->data = xrealloc(buf->data, buf->capacity);
}

void buf_add(struct buf *buf, const void *bytes, size_t length)
{
    reserve(buf, length);
    if (length)
        memcpy(buf->data + buf->length, bytes, length);
    buf->length += length;
    buf->data[buf->length] = '\0';
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_putc(struct buf *buf, char byte)
{
    reserve(buf, 1);
    buf->data[buf->length++] = byte;
    buf->data[buf->length] = '\0';
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    size_t needed = 0;
    do {
        reserve(buf, needed);
        va_list args;
        va_start(args, format);
        int length = vsnprintf(buf->data + buf->length, buf->capacity - buf->length, format, args);
        va_end(args);
        if (length < 0)
            abort();
        needed = (size_t)length;
    } while (needed >= buf->capacity - buf->length);
    buf->length += needed;
}

void buf_truncate(struct buf *buf, size_t length)
{
    if (length < buf->length) {
        buf->length = length;
        buf->data[length] = '\0';
    }
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_detach(struct buf *buf)
{
    char *data = buf->data ? buf->data : xstrdup("");
    *buf = (struct buf){ 0 };
    return data;
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){ 0 };
}
