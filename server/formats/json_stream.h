/* Reads JSON from the cursor a member at a time, so that a text of any length needs little memory. It accepts what
 * Python writes, bare NaN and Infinity included. Every function returns false for malformed text. */
#pragma once

#include "server/formats/reading.h"
#include "server/formats/value.h"

struct json_stream {
    struct reading *reading;
    bool bad;  /* malformed, or cut short */
    bool full; /* too deep, or past the memory budget; nothing is known about the rest */
    /* The last key or string. A longer one is cut, with `text_cut` set. */
    char text[VALUE_MAX_TEXT_BYTES + 1];
    size_t text_length;
    bool text_cut;
};

/* Takes `{` or `[` if it comes next. */
bool json_stream_enter(struct json_stream *stream, char bracket);
/* Moves to the value of member or element number `index`, counted from 0. False after the closing bracket too. */
bool json_stream_member(struct json_stream *stream, size_t index);
bool json_stream_element(struct json_stream *stream, size_t index);
/* Reads a value into the reading's region, or with NULL only steps over it. */
bool json_stream_value(struct json_stream *stream, struct value *out);
/* True if all was well and only white space is left. */
bool json_stream_finish(struct json_stream *stream);
