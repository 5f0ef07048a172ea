#include "server/formats/json_stream.h"

#include "common/text.h"

enum {
    MAX_DEPTH = 64,
    END = -1,
};

static bool malformed(struct json_stream *stream)
{
    stream->bad = !stream->full;
    return false;
}

static bool has_room(struct json_stream *stream, bool fits)
{
    stream->full |= !fits;
    return fits;
}

static int take(struct json_stream *stream)
{
    const uint8_t *byte = cursor_take(stream->reading, 1);
    return byte ? *byte : END;
}

static int peek(struct json_stream *stream)
{
    int byte = take(stream);
    stream->reading->at -= byte != END;
    return byte;
}

static int peek_token(struct json_stream *stream)
{
    int byte;
    while ((byte = peek(stream)) == ' ' || byte == '\n' || byte == '\r' || byte == '\t')
        stream->reading->at++;
    return byte;
}

bool json_stream_enter(struct json_stream *stream, char bracket)
{
    return peek_token(stream) == bracket && take(stream) != END;
}

static void keep(struct json_stream *stream, unsigned byte)
{
    if (stream->text_length == VALUE_MAX_TEXT_BYTES)
        stream->text_cut = true;
    else
        stream->text[stream->text_length++] = (char)byte;
}

static void keep_code_point(struct json_stream *stream, unsigned code)
{
    static const unsigned lead[] = { 0x00, 0xc0, 0xe0, 0xf0 };
    unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    keep(stream, lead[more] | code >> (6 * more));
    while (more-- > 0)
        keep(stream, 0x80 | (code >> (6 * more) & 0x3f));
}

static bool read_hex(struct json_stream *stream, unsigned *out)
{
    const uint8_t *digits = cursor_take(stream->reading, 4);
    char text[5] = { 0 };
    uint8_t bytes[2];
    if (!digits || !hex_decode(memcpy(text, digits, 4), 2, bytes))
        return false;
    *out = (unsigned)bytes[0] << 8 | bytes[1];
    return true;
}

static bool read_escape(struct json_stream *stream)
{
    static const char names[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    int name = take(stream);
    const char *known = name > 0 ? strchr(names, name) : NULL;
    if (known) {
        keep(stream, (unsigned char)meanings[known - names]);
        return true;
    }
    unsigned code;
    if (name != 'u' || !read_hex(stream, &code))
        return false;
    if (code >> 10 == 0xd800 >> 10) {
        uint64_t after = stream->reading->at;
        unsigned low;
        const uint8_t *escape = cursor_take(stream->reading, 2);
        if (escape && memcmp(escape, "\\u", 2) == 0 && read_hex(stream, &low) && low >> 10 == 0xdc00 >> 10)
            code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        else
            stream->reading->at = after;
    }
    keep_code_point(stream, code == 0 || code >> 11 == 0xd800 >> 11 ? 0xfffd : code);
    return true;
}

static bool read_string(struct json_stream *stream)
{
    stream->text_length = 0;
    stream->text_cut = false;
    if (!json_stream_enter(stream, '"'))
        return malformed(stream);
    for (int byte; (byte = take(stream)) != '"';) {
        if (byte < ' ' || (byte == '\\' && !read_escape(stream)))
            return malformed(stream);
        if (byte != '\\')
            keep(stream, (unsigned)byte);
    }
    stream->text[stream->text_length] = '\0';
    return true;
}

static bool is_word_byte(int byte)
{
    return (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte == '-' ||
           byte == '+' || byte == '.';
}

static bool read_word(struct json_stream *stream, struct value *out)
{
    stream->text_length = 0;
    while (is_word_byte(peek(stream)))
        keep(stream, (unsigned)take(stream));
    stream->text[stream->text_length] = '\0';

    const char *word = stream->text;
    uint64_t large;
    *out = (struct value){ .kind = VALUE_INT };
    if (parse_i64(word, &out->integer))
        return true;
    if (parse_u64(word, &large))
        *out = (struct value){ .kind = VALUE_UINT, .integer = (int64_t)large };
    else if (text_equal(word, "true") || text_equal(word, "false"))
        *out = (struct value){ .kind = VALUE_BOOL, .integer = word[0] == 't' };
    else if (text_equal(word, "null"))
        out->kind = VALUE_NONE;
    else if (parse_double(word, &out->real))
        out->kind = VALUE_FLOAT;
    else
        return malformed(stream);
    return true;
}

static bool advance(struct json_stream *stream, size_t index, char closing)
{
    if (stream->bad || stream->full || json_stream_enter(stream, closing))
        return false;
    return index == 0 || json_stream_enter(stream, ',') || malformed(stream);
}

bool json_stream_member(struct json_stream *stream, size_t index)
{
    return advance(stream, index, '}') && read_string(stream) && (json_stream_enter(stream, ':') || malformed(stream));
}

bool json_stream_element(struct json_stream *stream, size_t index)
{
    return advance(stream, index, ']');
}

static bool copy_text(struct json_stream *stream, struct value *out)
{
    if (!out)
        return true;
    *out = (struct value){ .kind = VALUE_OPAQUE };
    if (stream->text_cut)
        return true;
    const char *text = region_text(stream->reading->region, stream->text, stream->text_length);
    *out = (struct value){ VALUE_TEXT, (uint32_t)stream->text_length, .text = text };
    return has_room(stream, text != NULL);
}

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH
static bool read_value(struct json_stream *stream, unsigned depth, struct value *out);

static bool read_container(struct json_stream *stream, bool keyed, unsigned depth, struct value *out)
{
    struct region *region = stream->reading->region;
    if (!has_room(stream,
                  depth < MAX_DEPTH && (!out || value_new_container(region, keyed ? VALUE_DICT : VALUE_LIST, out))))
        return false;
    for (size_t i = 0; keyed ? json_stream_member(stream, i) : json_stream_element(stream, i); i++) {
        struct value pair[2];
        if ((keyed && !copy_text(stream, out ? pair : NULL)) || !read_value(stream, depth + 1, out ? &pair[1] : NULL))
            return false;
        if (out && !has_room(stream, container_add(region, out->container, keyed ? pair : &pair[1], keyed ? 2 : 1)))
            return false;
    }
    return !stream->bad && !stream->full;
}

static bool read_value(struct json_stream *stream, unsigned depth, struct value *out)
{
    if (json_stream_enter(stream, '{'))
        return read_container(stream, true, depth, out);
    if (json_stream_enter(stream, '['))
        return read_container(stream, false, depth, out);
    if (peek(stream) == '"')
        return read_string(stream) && copy_text(stream, out);
    struct value unused;
    return read_word(stream, out ? out : &unused);
}
// NOLINTEND(misc-no-recursion)

bool json_stream_value(struct json_stream *stream, struct value *out)
{
    return read_value(stream, 0, out);
}

bool json_stream_finish(struct json_stream *stream)
{
    return !stream->bad && !stream->full && (peek_token(stream) == END || malformed(stream));
}
