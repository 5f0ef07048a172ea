#include "server/formats/pickle.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/text.h"
#include "server/formats/imports.h"

enum {
    MAX_OPCODES = 200 * 1000 * 1000,
    MAX_LINE_BYTES = 255,
    MAX_MARKS = 1024,
    MEMO_PAGE_VALUES = 256,
};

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
    TO_MARK = 255
};

/* An opcode is followed by a number of `width` bytes, which for some is the length of the bytes after it. It works on
 * the top `operands` values of the stack. */
static const struct opcode {
    uint8_t action;
    uint8_t width;
    uint8_t operands;
} opcodes[256] = {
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

struct instruction {
    struct opcode opcode;
    uint64_t number;
    const uint8_t *bytes; /* `number` of them; NULL if too many to keep */
};

/* Each step returns PICKLE_READ to go on, or PICKLE_SKIMMED when it ran out of memory. */
struct machine {
    struct reading *reading;
    struct region *region;
    struct pickle *pickle;
    struct value *stack;
    size_t depth;
    size_t stack_capacity;
    uint32_t marks[MAX_MARKS];
    size_t mark_count;
    struct value **memo; /* pages */
    size_t memo_pages;
    uint64_t memo_count;
    char global[2 * (MAX_LINE_BYTES + 1)];
};

static enum pickle_end fits(bool allocated)
{
    return allocated ? PICKLE_READ : PICKLE_SKIMMED;
}

/* The module and the name, a line each, become "module.name". */
static enum pickle_end decode_global(struct machine *machine, struct instruction *out)
{
    size_t length = 0;
    for (unsigned lines = 0; lines < 2; length++) {
        const uint8_t *byte = cursor_take(machine->reading, 1);
        if (!byte)
            return PICKLE_CUT;
        if (length == sizeof(machine->global))
            return PICKLE_UNKNOWN;
        lines += *byte == '\n';
        machine->global[length] = (char)(*byte == '\n' ? '.' : *byte);
    }
    machine->global[length - 1] = '\0';
    out->bytes = (const uint8_t *)machine->global;
    out->number = length - 1;
    imports_note(machine->reading, machine->global);
    return PICKLE_READ;
}

static enum pickle_end decode(struct machine *machine, struct instruction *out)
{
    struct reading *reading = machine->reading;
    machine->pickle->end_offset = reading->at;
    const uint8_t *code = cursor_take(reading, 1);
    if (!code)
        return PICKLE_CUT;
    machine->pickle->end_opcode = *code;
    *out = (struct instruction){ .opcode = opcodes[*code] };

    enum action action = out->opcode.action;
    if (action == DO_UNKNOWN)
        return *code == 0 ? PICKLE_MALFORMED : PICKLE_UNKNOWN; /* zeros are what a crash leaves, and no opcode */
    if (action == DO_GLOBAL)
        return decode_global(machine, out);
    if (out->opcode.width && !cursor_number(reading, out->opcode.width, &out->number))
        return PICKLE_CUT;
    if (action != DO_LONG && action != DO_TEXT && action != DO_BYTES)
        return PICKLE_READ;
    if (out->number > VALUE_MAX_TEXT_BYTES)
        return cursor_skip(reading, out->number) ? PICKLE_READ : PICKLE_CUT;
    out->bytes = cursor_take(reading, out->number);
    if (out->bytes && action == DO_TEXT && machine->pickle->on_text)
        machine->pickle->on_text(reading, (const char *)out->bytes, out->number);
    return out->bytes ? PICKLE_READ : PICKLE_CUT;
}

static enum pickle_end push(struct machine *machine, struct value value)
{
    if (machine->depth == machine->stack_capacity) {
        struct value *larger = REGION_NEW(machine->region, struct value, 2 * machine->stack_capacity);
        if (!larger)
            return PICKLE_SKIMMED;
        machine->stack = memcpy(larger, machine->stack, machine->depth * sizeof(value));
        machine->stack_capacity *= 2;
    }
    machine->stack[machine->depth++] = value;
    return PICKLE_READ;
}

static size_t above_mark(const struct machine *machine)
{
    return machine->depth - (machine->mark_count ? machine->marks[machine->mark_count - 1] : 0);
}

static struct value *top(struct machine *machine)
{
    return above_mark(machine) ? &machine->stack[machine->depth - 1] : NULL;
}

static enum pickle_end push_text(struct machine *machine, enum value_kind kind, const void *bytes, size_t length)
{
    if (!bytes)
        return push(machine, (struct value){ .kind = VALUE_OPAQUE });
    const char *text = region_text(machine->region, bytes, length);
    return text ? push(machine, (struct value){ kind, (uint32_t)length, .text = text }) : PICKLE_SKIMMED;
}

static enum pickle_end push_long(struct machine *machine, const uint8_t *bytes, size_t length)
{
    if (!bytes || length > 9 || (length == 9 && bytes[8] != 0))
        return push_text(machine, VALUE_BYTES, bytes, length);
    uint64_t bits = little_endian(bytes, min_u64(length, 8));
    if (length > 0 && length < 8 && bytes[length - 1] >= 0x80)
        bits |= UINT64_MAX << (8 * length);
    enum value_kind kind = length == 9 && bits > INT64_MAX ? VALUE_UINT : VALUE_INT;
    return push(machine, (struct value){ .kind = kind, .integer = (int64_t)bits });
}

static enum pickle_end push_float(struct machine *machine, uint64_t big_endian)
{
    uint64_t bits = __builtin_bswap64(big_endian);
    struct value value = { .kind = VALUE_FLOAT };
    memcpy(&value.real, &bits, sizeof(bits));
    return push(machine, value);
}

static bool make_tuple(struct machine *machine, const struct value *values, size_t count, struct value *out)
{
    struct value *items = REGION_NEW(machine->region, struct value, count);
    if (items)
        *out = (struct value){ VALUE_TUPLE, (uint32_t)count, .items = memcpy(items, values, count * sizeof(*items)) };
    return items != NULL;
}

static enum pickle_end add_items(struct machine *machine, const struct value *target, bool keyed,
                                 const struct value *values, size_t count)
{
    if (!target || (keyed && count % 2 != 0))
        return PICKLE_MALFORMED;
    if (target->kind < VALUE_LIST)
        return PICKLE_READ; /* Python allows it on anything with the right methods */
    struct container *container = target->container;
    if (target->kind == VALUE_OBJECT && container->count == 0)
        container->keyed = keyed;
    return fits(container->keyed != keyed || container_add(machine->region, container, values, count));
}

static enum pickle_end push_container(struct machine *machine, enum value_kind kind, const struct value *values,
                                      size_t count)
{
    struct value value;
    if (!value_new_container(machine->region, kind, &value))
        return PICKLE_SKIMMED;
    enum pickle_end end = add_items(machine, &value, kind == VALUE_DICT, values, count);
    return end != PICKLE_READ ? end : push(machine, value);
}

/* Python 2 pickles an OrderedDict as a call with a list of pairs, where Python 3 sets the items afterwards. */
static enum pickle_end take_pairs(struct machine *machine, const struct value *dict)
{
    struct call *call = dict->container->call;
    const struct value *pairs = value_at(&call->arguments, 0);
    if (!text_equal(call->callee, "collections.OrderedDict") || !value_is(pairs, VALUE_LIST))
        return PICKLE_READ;
    for (struct items items = { .of = pairs }; items_next(&items);) {
        const struct value *key = value_at(items.value, 0);
        const struct value *value = value_at(items.value, 1);
        if (!reading_spend(machine->reading, 1) ||
            (key && value && add_items(machine, dict, true, (struct value[]){ *key, *value }, 2) != PICKLE_READ))
            return PICKLE_SKIMMED;
    }
    call->arguments = (struct value){ .kind = VALUE_NONE };
    return PICKLE_READ;
}

static enum pickle_end push_call(struct machine *machine, const struct value *callee, struct value arguments)
{
    struct value value;
    if (!value_new_container(machine->region, VALUE_OBJECT, &value))
        return PICKLE_SKIMMED;
    value.container->call->callee = callee->kind == VALUE_GLOBAL ? callee->text : "";
    value.container->call->arguments = arguments;
    enum pickle_end end = take_pairs(machine, &value);
    return end != PICKLE_READ ? end : push(machine, value);
}

static enum pickle_end push_stack_global(struct machine *machine, const char *module, const char *name)
{
    if (!module || !name)
        return PICKLE_UNKNOWN;
    (void)snprintf(machine->global, sizeof(machine->global), "%s.%s", module, name);
    imports_note(machine->reading, machine->global);
    return push_text(machine, VALUE_GLOBAL, machine->global, strlen(machine->global));
}

static enum pickle_end push_persistent(struct machine *machine, struct value id)
{
    if (id.kind != VALUE_TUPLE)
        return push(machine, (struct value){ .kind = VALUE_OPAQUE });
    id.kind = VALUE_PERSISTENT;
    if (!container_add(machine->region, machine->pickle->persistent.container, &id, 1))
        return PICKLE_SKIMMED;
    return push(machine, id);
}

static enum pickle_end memo_put(struct machine *machine, uint64_t index)
{
    if (!top(machine))
        return PICKLE_MALFORMED;
    size_t page = index / MEMO_PAGE_VALUES;
    if (page >= machine->memo_pages) {
        size_t pages = 2 * page + 1;
        struct value **larger = REGION_NEW(machine->region, struct value *, pages);
        if (!larger)
            return PICKLE_SKIMMED;
        for (size_t i = 0; i < machine->memo_pages; i++)
            larger[i] = machine->memo[i];
        machine->memo = larger;
        machine->memo_pages = pages;
    }
    if (!machine->memo[page])
        machine->memo[page] = REGION_NEW(machine->region, struct value, MEMO_PAGE_VALUES);
    if (!machine->memo[page])
        return PICKLE_SKIMMED;
    machine->memo[page][index % MEMO_PAGE_VALUES] = *top(machine);
    machine->memo_count = max_u64(machine->memo_count, index + 1);
    return PICKLE_READ;
}

static enum pickle_end memo_get(struct machine *machine, uint64_t index)
{
    if (index >= machine->memo_count || !machine->memo[index / MEMO_PAGE_VALUES])
        return PICKLE_MALFORMED;
    return push(machine, machine->memo[index / MEMO_PAGE_VALUES][index % MEMO_PAGE_VALUES]);
}

static enum pickle_end pop(struct machine *machine)
{
    if (above_mark(machine))
        machine->depth--;
    else if (machine->mark_count)
        machine->mark_count--;
    else
        return PICKLE_MALFORMED;
    return PICKLE_READ;
}

static enum pickle_end build(struct machine *machine, struct value state)
{
    if (value_is(top(machine), VALUE_OBJECT))
        top(machine)->container->call->state = state;
    return top(machine) ? PICKLE_READ : PICKLE_MALFORMED;
}

/* `operands` were just popped: they are good until the next push. */
static enum pickle_end apply(struct machine *machine, const struct instruction *instruction,
                             const struct value *operands, size_t count)
{
    uint64_t number = instruction->number;
    enum action action = instruction->opcode.action;
    struct value tuple;
    switch (action) {
    case DO_STOP:
        machine->pickle->root = operands[0];
        return PICKLE_READ;
    case DO_MARK:
        if (machine->mark_count == MAX_MARKS)
            return PICKLE_SKIMMED;
        machine->marks[machine->mark_count++] = (uint32_t)machine->depth;
        return PICKLE_READ;
    case DO_POP:
        return pop(machine);
    case DO_DUP:
        return top(machine) ? push(machine, *top(machine)) : PICKLE_MALFORMED;
    case DO_NONE:
        return push(machine, (struct value){ .kind = VALUE_NONE });
    case DO_FALSE:
    case DO_TRUE:
        return push(machine, (struct value){ .kind = VALUE_BOOL, .integer = action == DO_TRUE });
    case DO_INT:
        return push(machine, (struct value){ .kind = VALUE_INT, .integer = (int32_t)(uint32_t)number });
    case DO_LONG:
        return push_long(machine, instruction->bytes, number);
    case DO_FLOAT:
        return push_float(machine, number);
    case DO_TEXT:
        return push_text(machine, VALUE_TEXT, instruction->bytes, number);
    case DO_BYTES:
        return push_text(machine, VALUE_BYTES, instruction->bytes, number);
    case DO_GLOBAL:
        return push_text(machine, VALUE_GLOBAL, instruction->bytes, number);
    case DO_STACK_GLOBAL:
        return push_stack_global(machine, value_text(&operands[0]), value_text(&operands[1]));
    case DO_TUPLE:
        return make_tuple(machine, operands, count, &tuple) ? push(machine, tuple) : PICKLE_SKIMMED;
    case DO_LIST:
    case DO_DICT:
        return push_container(machine, action == DO_LIST ? VALUE_LIST : VALUE_DICT, operands, count);
    case DO_APPEND:
    case DO_SET_ITEMS:
        return add_items(machine, top(machine), action == DO_SET_ITEMS, operands, count);
    case DO_PUT:
    case DO_MEMOIZE:
        return memo_put(machine, action == DO_PUT ? number : machine->memo_count);
    case DO_GET:
        return memo_get(machine, number);
    case DO_CALL:
        return push_call(machine, &operands[0], operands[1]);
    case DO_OBJ:
        if (count == 0)
            return PICKLE_MALFORMED;
        return make_tuple(machine, operands + 1, count - 1, &tuple) ? push_call(machine, &operands[0], tuple)
                                                                    : PICKLE_SKIMMED;
    case DO_BUILD:
        return build(machine, operands[0]);
    case DO_PERSISTENT:
        return push_persistent(machine, operands[0]);
    default:
        return PICKLE_READ;
    }
}

static enum pickle_end execute(struct machine *machine, const struct instruction *instruction)
{
    size_t count = instruction->opcode.operands;
    if (count == TO_MARK) {
        if (machine->mark_count == 0)
            return PICKLE_MALFORMED;
        count = above_mark(machine);
        machine->mark_count--;
    } else if (count > above_mark(machine)) {
        return PICKLE_MALFORMED;
    }
    machine->depth -= count;
    return apply(machine, instruction, machine->stack + machine->depth, count);
}

static enum pickle_end run(struct machine *machine)
{
    machine->stack_capacity = 32;
    machine->stack = REGION_NEW(machine->region, struct value, machine->stack_capacity);
    bool building = machine->stack && value_new_container(machine->region, VALUE_LIST, &machine->pickle->persistent);

    for (unsigned count = 0; count < MAX_OPCODES; count++) {
        struct instruction instruction;
        enum pickle_end end = decode(machine, &instruction);
        if (end == PICKLE_READ && building)
            end = execute(machine, &instruction);
        if (end == PICKLE_SKIMMED)
            building = false;
        else if (end != PICKLE_READ)
            return end;
        if (instruction.opcode.action == DO_STOP) {
            machine->pickle->end_offset = machine->reading->at;
            return fits(building);
        }
    }
    return PICKLE_UNKNOWN;
}

void pickle_read(struct reading *reading, struct pickle *pickle)
{
    struct machine machine = { .reading = reading, .region = reading->region, .pickle = pickle };
    size_t mark = region_mark(reading->region);
    pickle->end = run(&machine);
    if (pickle->end == PICKLE_READ)
        return;
    region_rewind(reading->region, mark);
    pickle->root = (struct value){ .kind = VALUE_NONE };
    pickle->persistent = pickle->root;
}

bool pickle_usable(struct reading *reading, const struct pickle *pickle, const char *what)
{
    switch (pickle->end) {
    case PICKLE_SKIMMED:
        return reading_over_budget(reading);
    case PICKLE_UNKNOWN:
        return reading_limit(reading, "%s was not followed past opcode 0x%02x at byte %" PRIu64, what,
                             pickle->end_opcode, pickle->end_offset);
    case PICKLE_CUT:
        return reading_damage(reading, "%s is cut short at byte %" PRIu64, what, reading->end);
    case PICKLE_MALFORMED:
        return reading_damage(reading, "%s is malformed at byte %" PRIu64, what, pickle->end_offset);
    default:
        return true;
    }
}
