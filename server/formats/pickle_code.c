#include "server/formats/pickle_code.h"

const struct opcode pickle_opcodes[256] = {
    [0x80] = { DO_NOTHING, 1, 0 },        /* PROTO */
    [0x95] = { DO_NOTHING, 8, 0 },        /* FRAME */
    ['.'] = { DO_STOP, 0, 1 },            /* STOP */
    ['('] = { DO_MARK, 0, 0 },            /* MARK */
    ['0'] = { DO_POP, 0, 0 },             /* POP */
    ['1'] = { DO_POP_MARK, 0, TO_MARK },  /* POP_MARK */
    ['2'] = { DO_DUP, 0, 0 },             /* DUP */
    ['N'] = { DO_NONE, 0, 0 },            /* NONE */
    [0x88] = { DO_TRUE, 0, 0 },           /* NEWTRUE */
    [0x89] = { DO_FALSE, 0, 0 },          /* NEWFALSE */
    ['J'] = { DO_INT, 4, 0 },             /* BININT */
    ['K'] = { DO_INT, 1, 0 },             /* BININT1 */
    ['M'] = { DO_INT, 2, 0 },             /* BININT2 */
    [0x8a] = { DO_LONG, 1, 0 },           /* LONG1 */
    [0x8b] = { DO_LONG, 4, 0 },           /* LONG4 */
    ['G'] = { DO_FLOAT, 8, 0 },           /* BINFLOAT */
    [0x8c] = { DO_TEXT, 1, 0 },           /* SHORT_BINUNICODE */
    ['X'] = { DO_TEXT, 4, 0 },            /* BINUNICODE */
    [0x8d] = { DO_TEXT, 8, 0 },           /* BINUNICODE8 */
    ['U'] = { DO_TEXT, 1, 0 },            /* SHORT_BINSTRING */
    ['T'] = { DO_TEXT, 4, 0 },            /* BINSTRING */
    ['C'] = { DO_BYTES, 1, 0 },           /* SHORT_BINBYTES */
    ['B'] = { DO_BYTES, 4, 0 },           /* BINBYTES */
    [0x8e] = { DO_BYTES, 8, 0 },          /* BINBYTES8 */
    [0x96] = { DO_BYTES, 8, 0 },          /* BYTEARRAY8 */
    [')'] = { DO_TUPLE, 0, 0 },           /* EMPTY_TUPLE */
    [0x85] = { DO_TUPLE, 0, 1 },          /* TUPLE1 */
    [0x86] = { DO_TUPLE, 0, 2 },          /* TUPLE2 */
    [0x87] = { DO_TUPLE, 0, 3 },          /* TUPLE3 */
    ['t'] = { DO_TUPLE, 0, TO_MARK },     /* TUPLE */
    [0x91] = { DO_TUPLE, 0, TO_MARK },    /* FROZENSET */
    [']'] = { DO_LIST, 0, 0 },            /* EMPTY_LIST */
    [0x8f] = { DO_LIST, 0, 0 },           /* EMPTY_SET */
    ['l'] = { DO_LIST, 0, TO_MARK },      /* LIST */
    ['}'] = { DO_DICT, 0, 0 },            /* EMPTY_DICT */
    ['d'] = { DO_DICT, 0, TO_MARK },      /* DICT */
    ['a'] = { DO_APPEND, 0, 1 },          /* APPEND */
    ['e'] = { DO_APPEND, 0, TO_MARK },    /* APPENDS */
    [0x90] = { DO_APPEND, 0, TO_MARK },   /* ADDITEMS */
    ['s'] = { DO_SET_ITEMS, 0, 2 },       /* SETITEM */
    ['u'] = { DO_SET_ITEMS, 0, TO_MARK }, /* SETITEMS */
    ['q'] = { DO_PUT, 1, 0 },             /* BINPUT */
    ['r'] = { DO_PUT, 4, 0 },             /* LONG_BINPUT */
    [0x94] = { DO_MEMOIZE, 0, 0 },        /* MEMOIZE */
    ['h'] = { DO_GET, 1, 0 },             /* BINGET */
    ['j'] = { DO_GET, 4, 0 },             /* LONG_BINGET */
    ['c'] = { DO_GLOBAL, 0, 0 },          /* GLOBAL */
    [0x93] = { DO_STACK_GLOBAL, 0, 2 },   /* STACK_GLOBAL */
    ['R'] = { DO_CALL, 0, 2 },            /* REDUCE */
    [0x81] = { DO_CALL, 0, 2 },           /* NEWOBJ */
    [0x92] = { DO_CALL, 0, 3 },           /* NEWOBJ_EX */
    ['o'] = { DO_OBJ, 0, TO_MARK },       /* OBJ */
    ['b'] = { DO_BUILD, 0, 1 },           /* BUILD */
    ['Q'] = { DO_PERSISTENT, 0, 1 },      /* BINPERSID */
};

/* The module and the name, a line each, become "module.name". */
static enum pickle_end decode_global(struct reading *reading, struct instruction *out)
{
    size_t length = 0;
    for (unsigned lines = 0; lines < 2; length++) {
        const uint8_t *byte = cursor_take(reading, 1);
        if (!byte)
            return PICKLE_CUT;
        if (length == sizeof(out->global))
            return PICKLE_UNKNOWN;
        lines += *byte == '\n';
        out->global[length] = (char)(*byte == '\n' ? '.' : *byte);
    }
    out->global[length - 1] = '\0';
    out->bytes = (const uint8_t *)out->global;
    out->number = length - 1;
    return PICKLE_READ;
}

enum pickle_end pickle_decode_bytes(struct reading *reading, struct instruction *instruction)
{
    if (instruction->opcode.action == DO_UNKNOWN) /* zeros are what a crash leaves, and no opcode */
        return instruction->code == 0 ? PICKLE_MALFORMED : PICKLE_UNKNOWN;
    if (instruction->opcode.action == DO_GLOBAL)
        return decode_global(reading, instruction);
    instruction->bytes = NULL;
    if (instruction->number > VALUE_MAX_TEXT_BYTES)
        return cursor_skip(reading, instruction->number) ? PICKLE_READ : PICKLE_CUT;
    instruction->bytes = cursor_take(reading, instruction->number);
    return instruction->bytes ? PICKLE_READ : PICKLE_CUT;
}
