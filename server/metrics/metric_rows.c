/* From bytes to UTF-8 text, and on to the reader that fits it. */
#include "server/metrics/metric_rows.h"

#include <iconv.h>
#include <string.h>

#include "server/metrics/metric_cells.h"

#define UTF8_BOM "\xef\xbb\xbf"

/* NULL if the bytes are not in that encoding. */
static char *convert(struct arena *arena, const char *encoding, const char *bytes, size_t length, size_t *out_length)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return NULL;
    size_t room = 3 * length;
    char *text = arena_alloc(arena, room + 1, 1);
    char *next_in = (char *)bytes;
    char *next_out = text;
    bool converted = iconv(converter, &next_in, &length, &next_out, &room) != (size_t)-1;
    iconv_close(converter);
    *out_length = (size_t)(next_out - text);
    return converted ? text : NULL;
}

/* PowerShell's `>` and Excel's "Unicode text" write UTF-16; Excel's plain "CSV" writes Windows-1252. */
static const char *guess_encoding(const char *bytes, size_t length)
{
    if (length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1])))
        return "UTF-16LE";
    if (length >= 2 && (memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1])))
        return "UTF-16BE";
    return text_is_utf8(bytes, length) ? NULL : "WINDOWS-1252";
}

static char *decode(struct arena *arena, const char *bytes, size_t length)
{
    const char *encoding = guess_encoding(bytes, length);
    if (!encoding && memchr(bytes, '\0', length))
        return NULL;
    char *text = encoding ? convert(arena, encoding, bytes, length, &length) : arena_strndup(arena, bytes, length);
    if (!text || strlen(text) != length)
        return NULL;
    return text_starts(text, UTF8_BOM) ? text + strlen(UTF8_BOM) : text;
}

enum rc metric_rows_parse(struct arena *arena, const char *text, size_t length, const struct log_options *options,
                          struct point_batch *out, struct err *err)
{
    char *decoded = decode(arena, text, length);
    if (!decoded) {
        err_set(err, RC_BAD_REQUEST, "the body is not text");
        return err_hint(
            err,
            "Send JSON, JSON Lines, CSV or a TensorBoard event file, uncompressed. Save a spreadsheet as CSV first.");
    }
    struct row_reader reader = { .builder = batch_begin(arena, options) };
    char first = decoded[strspn(decoded, " \t\r\n")];
    bool is_json = first == '{' || first == '[' || first == '\0';
    if (is_json ? metric_json_read(&reader, decoded, err) : metric_csv_read(&reader, decoded, err))
        return err->code;
    return rows_finish(&reader, out, err);
}
