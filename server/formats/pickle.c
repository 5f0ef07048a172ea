#include "server/formats/pickle.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/text.h"
#include "server/formats/imports.h"
#include "server/formats/pickle_code.h"
#include "server/formats/pickle_memo.h"

enum {
    MAX_OPCODES = 200 * 1000 * 1000,
    MAX_MARKS = 1024,
    FIRST_STACK_VALUES = 32,
};

/* Each step returns PICKLE_READ to go on, or PICKLE_SKIMMED when it ran out of memory.
 *
 * The nodes of a value on the stack lie in the region from its `start` up to that of the next value, unless they are
 * shared. All that is shared lies below `floor`. So the top value can be freed by rewinding to the higher of the two.
 */
struct machine {
    struct reading *reading;
    struct region *region;
    struct pickle *pickle;
    struct value *stack;
    uint32_t *starts;
    size_t depth;
    size_t stack_capacity;
    size_t start; /* of the current instruction's first operand, and so of its result */
    size_t floor;
    uint32_t marks[MAX_MARKS];
    size_t mark_count;
    struct memo memo;
    uint64_t memo_count;
};

static enum pickle_end fits(bool allocated)
{
    return allocated ? PICKLE_READ : PICKLE_SKIMMED;
}

static bool grow_stack(struct machine *machine)
{
    size_t capacity = max_u64(2 * machine->stack_capacity, FIRST_STACK_VALUES);
    struct value *stack = REGION_KEEP(machine->region, struct value, capacity);
    uint32_t *starts = REGION_KEEP(machine->region, uint32_t, capacity);
    if (!stack || !starts)
        return false;
    for (size_t i = 0; i < machine->depth; i++) {
        stack[i] = machine->stack[i];
        starts[i] = machine->starts[i];
    }
    machine->stack = stack;
    machine->starts = starts;
    machine->stack_capacity = capacity;
    return true;
}

static inline enum pickle_end push(struct machine *machine, struct value value)
{
    if (machine->depth == machine->stack_capacity && !grow_stack(machine))
        return PICKLE_SKIMMED;
    machine->starts[machine->depth] = (uint32_t)machine->start;
    machine->stack[machine->depth++] = value;
    return PICKLE_READ;
}

static void free_from(struct machine *machine, size_t start)
{
    region_rewind(machine->region, max_u64(start, machine->floor));
}

static void share(struct machine *machine, const struct value *value)
{
    if (value->kind >= VALUE_LIST)
        value->container->shared = true;
    machine->floor = region_mark(machine->region);
}

/* What was just added to a shared container is shared too. */
static void note_change(struct machine *machine, const struct value *target)
{
    if (target->kind >= VALUE_LIST && target->container->shared)
        share(machine, target);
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
    if (!bytes && kind == VALUE_TEXT && length <= UINT32_MAX)
        return push(machine, (struct value){ VALUE_OPAQUE, (uint32_t)length,
                                             .integer = (int64_t)(machine->reading->at - length) });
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
    container->keeps_numbers = machine->reading->leftovers != NULL;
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

bool folded_start(struct folded *folded, const void *bytes, size_t length)
{
    folded->length = 0;
    return folded_add(folded, bytes, length);
}

bool folded_add(struct folded *folded, const void *bytes, size_t length)
{
    if (length > sizeof(folded->bytes) - folded->length)
        return false;
    memcpy(folded->bytes + folded->length, bytes, length);
    folded->length += length;
    return true;
}

/* Offers the object on top of the stack to the reader. */
static enum pickle_end fold(struct machine *machine)
{
    const struct pickle *pickle = machine->pickle;
    struct value *object = &machine->stack[machine->depth - 1];
    struct folded folded;
    enum fold outcome = pickle->hooks.fold ? pickle->hooks.fold(pickle->context, object, &folded) : FOLD_NOTHING;
    struct call *call = object->container->call;
    if (outcome == FOLD_STATE_AWAY && call->state.kind != VALUE_NONE) {
        call->state = (struct value){ .kind = VALUE_NONE };
        free_from(machine, machine->start);
    }
    if (outcome != FOLD_DONE)
        return fits(outcome != FOLD_OVER_BUDGET);

    bool shared = object->container->shared;
    free_from(machine, machine->starts[machine->depth - 1]);
    void *record = region_alloc(machine->region, folded.length, 1);
    if (!record)
        return PICKLE_SKIMMED;
    /* The memo already has a shared object, so that one stays, with the record as its state. */
    *(shared ? &call->state : object) =
        (struct value){ VALUE_RECORD, (uint32_t)folded.length, .record = memcpy(record, folded.bytes, folded.length) };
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
    if (end == PICKLE_READ)
        end = push(machine, value);
    return end != PICKLE_READ ? end : fold(machine);
}

static enum pickle_end push_stack_global(struct machine *machine, const char *module, const char *name)
{
    if (!module || !name)
        return PICKLE_UNKNOWN;
    char global[GLOBAL_MAX_BYTES];
    (void)snprintf(global, sizeof(global), "%s.%s", module, name);
    imports_note(machine->reading, global);
    return push_text(machine, VALUE_GLOBAL, global, strlen(global));
}

static enum pickle_end push_persistent(struct machine *machine, struct value id)
{
    if (id.kind != VALUE_TUPLE)
        return push(machine, (struct value){ .kind = VALUE_OPAQUE });
    id.kind = VALUE_PERSISTENT;
    const struct pickle *pickle = machine->pickle;
    if (pickle->hooks.on_persistent && !pickle->hooks.on_persistent(pickle->context, &id))
        return PICKLE_SKIMMED;
    return push(machine, id);
}

/* Flat values are copied out of the tree, so that a name which is used again does not hold the nodes around it. */
static enum pickle_end memo_put(struct machine *machine, uint64_t index)
{
    const struct value *value = top(machine);
    if (!value)
        return PICKLE_MALFORMED;
    machine->memo_count = max_u64(machine->memo_count, index + 1);
    struct value *slot = memo_slot(&machine->memo, index);
    if (!slot)
        return PICKLE_READ;
    *slot = *value;
    if (value->kind >= VALUE_TUPLE) {
        share(machine, value);
    } else if (value->kind >= VALUE_TEXT) {
        void *copy = region_keep(machine->region, value->length + (value->kind != VALUE_RECORD), 1);
        if (!copy)
            return PICKLE_SKIMMED;
        slot->record = memcpy(copy, value->record, value->length);
    }
    return PICKLE_READ;
}

static enum pickle_end memo_get(struct machine *machine, uint64_t index)
{
    const struct value *slot = index < machine->memo_count ? memo_slot(&machine->memo, index) : NULL;
    return slot ? push(machine, *slot) : PICKLE_MALFORMED;
}

static enum pickle_end duplicate(struct machine *machine)
{
    const struct value *value = top(machine);
    if (!value)
        return PICKLE_MALFORMED;
    share(machine, value);
    return push(machine, *value);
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

static enum pickle_end extend(struct machine *machine, bool keyed, const struct value *values, size_t count)
{
    const struct pickle *pickle = machine->pickle;
    const struct value *target = top(machine);
    if (!target)
        return PICKLE_MALFORMED;
    bool is_offered = keyed && count % 2 == 0 && pickle->hooks.take_items;
    enum fold outcome = is_offered ? pickle->hooks.take_items(pickle->context, values, count) : FOLD_NOTHING;
    if (outcome == FOLD_DONE)
        free_from(machine, machine->start);
    if (outcome != FOLD_NOTHING)
        return fits(outcome == FOLD_DONE);
    enum pickle_end end = add_items(machine, target, keyed, values, count);
    note_change(machine, target);
    return end;
}

static enum pickle_end build(struct machine *machine, struct value state)
{
    const struct value *target = top(machine);
    if (!value_is(target, VALUE_OBJECT))
        return target ? PICKLE_READ : PICKLE_MALFORMED;
    /* Only a fold makes a record an object's state, so that value_record can tell what the object is. */
    target->container->call->state = state.kind == VALUE_RECORD ? (struct value){ .kind = VALUE_OPAQUE } : state;
    enum pickle_end end = fold(machine);
    note_change(machine, target);
    return end;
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
        return duplicate(machine);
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
        return extend(machine, action == DO_SET_ITEMS, operands, count);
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
    machine->start = count > 0 ? machine->starts[machine->depth] : region_mark(machine->region);
    return apply(machine, instruction, machine->stack + machine->depth, count);
}

static enum pickle_end finish(struct machine *machine, const struct instruction *last, enum pickle_end end)
{
    machine->pickle->end_offset = end == PICKLE_READ ? machine->reading->at : last->offset;
    machine->pickle->end_opcode = last->code;
    return end;
}

/* The first pass finds the pickle's end, and which entries of the memo it reads. */
static enum pickle_end skim(struct machine *machine, bool *out_fits)
{
    struct reading *reading = machine->reading;
    const struct pickle_hooks *hooks = &machine->pickle->hooks;
    struct instruction instruction = { 0 };
    uint64_t memo_count = 0;
    for (unsigned count = 0; count < MAX_OPCODES; count++) {
        enum pickle_end end = pickle_decode(reading, &instruction);
        enum action action = instruction.opcode.action;
        if (end != PICKLE_READ || action == DO_STOP)
            return finish(machine, &instruction, end);
        if (action == DO_MEMOIZE || action == DO_PUT)
            memo_count = max_u64(memo_count, (action == DO_PUT ? instruction.number : memo_count) + 1);
        else if (action == DO_GET && instruction.number < memo_count) /* any other is malformed */
            *out_fits = *out_fits && memo_want(&machine->memo, machine->region, instruction.number);
        else if (action == DO_GLOBAL)
            imports_note(reading, instruction.global);
        else if (action == DO_TEXT && instruction.bytes && hooks->on_text)
            hooks->on_text(reading, (const char *)instruction.bytes, instruction.number);
    }
    *out_fits = false;
    return finish(machine, &instruction, PICKLE_TOO_LONG);
}

static enum pickle_end run(struct machine *machine)
{
    struct instruction instruction = { 0 };
    for (;;) {
        enum pickle_end end = pickle_decode(machine->reading, &instruction);
        if (end == PICKLE_READ)
            end = execute(machine, &instruction);
        if (end == PICKLE_SKIMMED)
            return end;
        if (end != PICKLE_READ || instruction.opcode.action == DO_STOP)
            return finish(machine, &instruction, end);
    }
}

void pickle_read(struct reading *reading, struct pickle *pickle)
{
    struct machine machine = { .reading = reading, .region = reading->region, .pickle = pickle };
    size_t mark = region_mark(reading->region);
    uint64_t first = reading->at;
    bool may_fit = !pickle->skim_only;
    enum pickle_end skimmed = skim(&machine, &may_fit);
    uint64_t last = reading->at;

    reading->at = first;
    may_fit = may_fit && memo_seal(&machine.memo, reading->region) && grow_stack(&machine);
    pickle->end = may_fit ? run(&machine) : PICKLE_SKIMMED;
    reading->at = last;
    if (pickle->end == PICKLE_SKIMMED && skimmed != PICKLE_READ)
        pickle->end = skimmed;
    if (pickle->end == PICKLE_READ)
        return;
    region_rewind(reading->region, mark);
    pickle->root = (struct value){ .kind = VALUE_NONE };
}

bool pickle_usable(struct reading *reading, const struct pickle *pickle, const char *what)
{
    switch (pickle->end) {
    case PICKLE_SKIMMED:
        return reading_over_budget(reading);
    case PICKLE_UNKNOWN:
        return reading_limit(reading, "%s was not followed past opcode 0x%02x at byte %" PRIu64, what,
                             pickle->end_opcode, pickle->end_offset);
    case PICKLE_TOO_LONG:
        return reading_limit(reading, "%s has more than the %d million instructions that a reader follows", what,
                             MAX_OPCODES / (1000 * 1000));
    case PICKLE_CUT:
        return reading_damage(reading, "%s is cut short at byte %" PRIu64, what, reading->end);
    case PICKLE_MALFORMED:
        return reading_damage(reading, "%s is malformed at byte %" PRIu64, what, pickle->end_offset);
    default:
        return true;
    }
}
