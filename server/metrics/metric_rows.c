/* From bytes to UTF-8 text, and on to the reader that fits it. */
#include "server/metrics/metric_rows.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "server/metrics/metric_cells.h"

enum {
    MOST_UTF8_PER_BYTE = 3
};

/* NULL if the bytes are not in that encoding. The caller frees the text. */
static char *convert(const char *encoding, const char *bytes, size_t length, size_t *out_length)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return NULL;
    size_t room = MOST_UTF8_PER_BYTE * length;
    AUTO_FREE char *text = xmalloc(room + 1);
    char *next_in = (char *)bytes;
    char *next_out = text;
    bool converted = iconv(converter, &next_in, &length, &next_out, &room) != (size_t)-1;
    iconv_close(converter);
    *out_length = (size_t)(next_out - text);
    *next_out = '\0';
    return converted ? TAKE(text) : NULL;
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

/* The text's length in UTF-8, or more. */
static uint64_t decoded_size(const char *encoding, const char *bytes, size_t length)
{
    uint64_t size = length;
    for (size_t i = 0; encoding && i < length; i++)
        size += (unsigned char)bytes[i] >= 0x80 ? MOST_UTF8_PER_BYTE - 1 : 0;
    return encoding && text_starts(encoding, "UTF-16") ? length / 2 * MOST_UTF8_PER_BYTE : size;
}

/* NULL if it is not text. The caller frees it. */
static char *decode(const char *encoding, const char *bytes, size_t length)
{
    AUTO_FREE char *text = encoding ? convert(encoding, bytes, length, &length) : xcalloc(1, length + 1);
    if (!encoding && length)
        memcpy(text, bytes, length);
    return text && strlen(text) == length ? TAKE(text) : NULL;
}

/* Every cell but the first of its row, which is taken for the step. */
static size_t guess_points(const char *text, bool is_json)
{
    size_t cells = 0;
    size_t objects = 0;
    for (const char *at = text; *at; at++) {
        cells += is_json ? *at == ':' : *at == ',' || *at == ';' || *at == '\t';
        objects += is_json && *at == '{';
    }
    return cells - min_u64(cells, objects);
}

enum rc metric_rows_parse(struct arena *arena, const char *text, size_t length, const struct log_options *options,
                          struct point_batch *out, struct err *err)
{
    struct row_reader reader = { .builder = batch_begin(arena, options) };
    const char *encoding = guess_encoding(text, length);
    reader.builder.reader_bytes = decoded_size(encoding, text, length);
    if (batch_claim(&reader.builder, 0, err))
        return err->code;
    AUTO_FREE char *whole = decode(encoding, text, length);
    if (!whole) {
        err_set(err, RC_BAD_REQUEST, "the body is not text");
        return err_hint(
            err,
            "Send JSON, JSON Lines, CSV or a TensorBoard event file, uncompressed. Save a spreadsheet as CSV first.");
    }
    const char *decoded = whole + text_bom_length(whole);
    char first = decoded[strspn(decoded, " \t\r\n")];
    bool is_json = first == '{' || first == '[' || first == '\0';
    if (batch_claim_ahead(&reader.builder, guess_points(decoded, is_json), err))
        return err->code;
    if (is_json ? metric_json_read(&reader, decoded, err) : metric_csv_read(&reader, decoded, err))
        return err->code;
    return rows_finish(&reader, out, err);
}
