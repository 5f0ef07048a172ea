/* Decodes a pickle's instructions from a reading's cursor. Only for the pickle machine. */
#pragma once

#include "server/formats/pickle.h"

enum action {
    DO_UNKNOWN,
    DO_NOTHING,
    DO_STOP,
    DO_MARK,
    DO_POP,
    DO_POP_MARK,
    DO_DUP,
    DO_NONE,
    DO_FALSE,
    DO_TRUE,
    DO_INT,
    DO_LONG,
    DO_FLOAT,
    DO_TEXT,
    DO_BYTES,
    DO_TUPLE,
    DO_LIST,
    DO_DICT,
    DO_APPEND,
    DO_SET_ITEMS,
    DO_PUT,
    DO_MEMOIZE,
    DO_GET,
    DO_GLOBAL,
    DO_STACK_GLOBAL,
    DO_CALL,
    DO_OBJ,
    DO_BUILD,
    DO_PERSISTENT,
};

enum {
    TO_MARK = 255,
    GLOBAL_MAX_BYTES = 512,
};

/* An opcode is followed by a number of `width` bytes, which for some is the length of the bytes after it. It works on
 * the top `operands` values of the stack. */
struct opcode {
    uint8_t action;
    uint8_t width;
    uint8_t operands;
};

extern const struct opcode pickle_opcodes[256];

struct instruction {
    uint64_t offset;
    uint8_t code;
    struct opcode opcode;
    uint64_t number;
    const uint8_t *bytes; /* `number` of them, until the next instruction; NULL if too many to keep */
    char global[GLOBAL_MAX_BYTES];
};

/* The part of pickle_decode for the instructions that carry bytes, and for unknown ones. */
enum pickle_end pickle_decode_bytes(struct reading *reading, struct instruction *instruction);

/* PICKLE_READ if there was a whole instruction. It is inline because wide metadata has tens of millions. */
__attribute__((always_inline)) static inline enum pickle_end pickle_decode(struct reading *reading,
                                                                           struct instruction *out)
{
    out->offset = reading->at;
    const uint8_t *code = cursor_take(reading, 1);
    if (!code)
        return PICKLE_CUT;
    out->code = *code;
    out->opcode = pickle_opcodes[*code];
    out->number = 0;
    size_t width = out->opcode.width;
    if (width > 0) {
        const uint8_t *bytes = cursor_take(reading, width);
        if (!bytes)
            return PICKLE_CUT;
        out->number = width == 1   ? bytes[0]
                      : width == 2 ? little_endian(bytes, 2)
                      : width == 4 ? little_endian(bytes, 4)
                                   : little_endian(bytes, 8);
    }
    enum action action = out->opcode.action;
    bool is_whole =
        action != DO_UNKNOWN && action != DO_GLOBAL && action != DO_LONG && action != DO_TEXT && action != DO_BYTES;
    return is_whole ? PICKLE_READ : pickle_decode_bytes(reading, out);
}
