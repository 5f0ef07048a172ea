/* Hex, Base64, percent and shell encodings. */
#include "common/text.h"

#include <string.h>

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
static const char base64_digits[] = ALPHANUMERIC "+/";

void hex_encode(const void *bytes, size_t size, char *out)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *in = bytes;
    for (size_t i = 0; i < size; i++) {
        out[2 * i] = digits[in[i] >> 4];
        out[2 * i + 1] = digits[in[i] & 15];
    }
    out[2 * size] = '\0';
}

static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int lower = digit | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

bool hex_decode(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < 2 * size; i++)
        if (hex_value(text[i]) < 0)
            return false;
    uint8_t *bytes = out;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(hex_value(text[2 * i]) * 16 + hex_value(text[2 * i + 1]));
    return true;
}

void base64_encode(struct buf *out, const void *bytes, size_t size)
{
    const uint8_t *in = bytes;
    for (size_t at = 0; at < size; at += 3) {
        size_t count = min_u64(size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)in[at + i] << (16 - 8 * i);
        char digits[4] = { '=', '=', '=', '=' };
        for (size_t i = 0; i <= count; i++)
            digits[i] = base64_digits[group >> (18 - 6 * i) & 63];
        buf_add(out, digits, sizeof digits);
    }
}

bool base64_decode(struct buf *out, const char *text, size_t length)
{
    /* Padding may be left out, but must be right if it is there. */
    if (length > 0 && length % 4 == 0 && text[length - 1] == '=')
        length -= text[length - 2] == '=' ? 2 : 1;
    if (length % 4 == 1)
        return false;

    size_t start = out->length;
    uint32_t bits = 0;
    unsigned bit_count = 0;
    for (size_t i = 0; i < length; i++) {
        const char *digit = memchr(base64_digits, text[i], sizeof base64_digits - 1);
        if (!digit) {
            buf_truncate(out, start);
            return false;
        }
        bits = bits << 6 | (uint32_t)(digit - base64_digits);
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            buf_putc(out, (char)(bits >> bit_count));
        }
    }
    return true;
}

char *percent_encode(struct arena *arena, const char *text, bool keep_slashes)
{
    const char *plain = keep_slashes ? ALPHANUMERIC "-._~/" : ALPHANUMERIC "-._~";
    AUTO_BUF struct buf encoded = { 0 };
    while (*text) {
        size_t run = strspn(text, plain);
        buf_add(&encoded, text, run);
        text += run;
        if (*text)
            buf_printf(&encoded, "%%%02X", (unsigned char)*text++);
    }
    return arena_strdup(arena, buf_text(&encoded));
}

char *percent_decode(struct arena *arena, const char *text, size_t length)
{
    char *decoded = arena_alloc(arena, length + 1, 1);
    char *out = decoded;
    for (size_t i = 0; i < length; i++, out++) {
        *out = text[i];
        if (text[i] == '%') {
            if (length - i < 3 || !hex_decode(text + i + 1, 1, out))
                return NULL;
            i += 2;
        }
        if (!*out)
            return NULL;
    }
    return decoded;
}

char *shell_quote(struct arena *arena, const char *text)
{
    if (*text && !text[strspn(text, ALPHANUMERIC "%+,-./:=@_")])
        return arena_strdup(arena, text);
    AUTO_BUF struct buf quoted = { 0 };
    for (; *text; text++) {
        if (*text == '\'')
            buf_puts(&quoted, "'\\''");
        else
            buf_putc(&quoted, *text);
    }
    return arena_printf(arena, "'%s'", buf_text(&quoted));
}
