#include "server/formats/torch.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/text.h"
#include "server/formats/leftovers.h"
#include "server/formats/torch_tensor.h"

enum {
    MAX_DEPTH = 100,
    VISIT_WORK = 8,
};

struct walk {
    struct torch_file *file;
    char name[TENSOR_MAX_NAME_BYTES];
};

/* A place in the tree. Inside a pickled nn.Module, the path from the module on is one key, as in its state dict. */
struct spot {
    size_t name_length;
    size_t own_name_at;
    unsigned depth;
    bool in_module;
    bool in_tensor;
    bool in_attribute; /* of a module, and so outside its state dict */
};

static bool step_into(struct walk *walk, const struct items *items, struct spot *spot)
{
    const char *key = value_text(items->key);
    char number[24];
    if (!key) {
        (void)snprintf(number, sizeof(number), "%" PRId64,
                       value_is(items->key, VALUE_INT) ? items->key->integer : (int64_t)items->index);
        key = number;
    }
    size_t at = spot->name_length + (spot->name_length > 0);
    size_t length = strlen(key);
    if (at + length >= sizeof(walk->name))
        return false;
    walk->name[spot->name_length] = '.';
    memcpy(walk->name + at, key, length);
    spot->name_length = at + length;
    if (!spot->in_module)
        spot->own_name_at = at;
    return true;
}

static bool add_tensor(struct walk *walk, struct found_tensor *found, struct spot spot)
{
    walk->name[spot.name_length] = '\0';
    if (found->outside_storage)
        return reading_damage(walk->file->reading, "the tensor \"%.200s\" reaches outside its storage", walk->name);
    found->tensor.name = walk->name;
    found->tensor.is_part = spot.in_tensor;
    found->tensor.of_module = spot.in_module;
    found->tensor.is_attribute = spot.in_attribute;
    found->tensor.own_name_at = (uint16_t)min_u64(spot.own_name_at, spot.name_length);
    return reading_add_tensor(walk->file->reading, &found->tensor) != NULL;
}

static bool visit_folded(struct walk *walk, const struct value *value, struct spot spot)
{
    struct found_tensor found;
    return !torch_read_tensor(walk->file, value, &found) || add_tensor(walk, &found, spot);
}

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH
static bool visit(struct walk *walk, const struct value *value, struct spot spot);

static bool visit_item(struct walk *walk, const struct items *items, struct spot spot)
{
    if (!reading_spend(walk->file->reading, VISIT_WORK))
        return false;
    if (items->value->kind < VALUE_RECORD)
        return true;
    if (step_into(walk, items, &spot))
        return visit(walk, items->value, spot);
    reading_limit(walk->file->reading, "it has keys longer than %d bytes", TENSOR_MAX_NAME_BYTES);
    return true;
}

static bool visit_items(struct walk *walk, const struct value *value, struct spot spot)
{
    for (struct items items = { .of = value }; items_next(&items);)
        if (!visit_item(walk, &items, spot))
            return false;
    return true;
}

/* Protocol 2 spells a set as a call with a list. */
static bool set_holds(struct reading *reading, const struct value *set, const char *text)
{
    const struct call *call = value_call(set);
    for (struct items items = { .of = call ? value_at(&call->arguments, 0) : set }; items_next(&items);)
        if (!reading_spend(reading, 1) || text_equal(value_text(items.value), text))
            return true;
    return false;
}

/* A module's state dict is its parameters, its persistent buffers and those of its children. */
static bool visit_module(struct walk *walk, const struct value *state, struct spot spot)
{
    const struct value *passing = value_field(state, "_non_persistent_buffers_set");
    struct spot outside = spot;
    outside.in_attribute = true;
    for (struct items members = { .of = state }; items_next(&members);) {
        const char *key = value_text(members.key);
        bool going = true;
        if (text_equal(key, "_parameters") || text_equal(key, "_modules"))
            going = visit_items(walk, members.value, spot);
        else if (!text_equal(key, "_buffers"))
            going = visit_item(walk, &members, outside);
        else
            for (struct items buffers = { .of = members.value }; going && items_next(&buffers);)
                going = visit_item(walk, &buffers,
                                   set_holds(walk->file->reading, passing, value_text(buffers.key)) ? outside : spot);
        if (!going || !reading_spend(walk->file->reading, 1))
            return false;
    }
    return true;
}

static bool visit_object(struct walk *walk, const struct value *value, struct spot spot)
{
    struct found_tensor found;
    if (torch_read_tensor(walk->file, value, &found)) {
        if (!add_tensor(walk, &found, spot))
            return false;
        /* A sparse tensor or a subclass is made of plain tensors, which may hold NaN. */
        if (found.tensor.strides)
            return true;
        spot.in_tensor = true;
    }
    const struct call *call = value->container->call;
    bool is_module = value_field(&call->state, "_modules") != NULL;
    if (!spot.in_module && (is_module || text_starts(call->callee, "__torch__."))) {
        spot.in_module = true;
        spot.own_name_at = spot.name_length + (spot.name_length > 0);
    }
    if (is_module)
        return visit_module(walk, &call->state, spot);
    return visit_items(walk, value, spot) && visit(walk, &call->arguments, spot) && visit(walk, &call->state, spot);
}

static bool visit(struct walk *walk, const struct value *value, struct spot spot)
{
    if (value->kind < VALUE_RECORD || value->kind == VALUE_PERSISTENT)
        return true;
    if (!reading_spend(walk->file->reading, VISIT_WORK))
        return false;
    if (++spot.depth > MAX_DEPTH) {
        reading_limit(walk->file->reading, "it nests deeper than %d levels", MAX_DEPTH);
        return true;
    }
    if (value->kind == VALUE_RECORD)
        return visit_folded(walk, value, spot);
    if (value->kind == VALUE_TUPLE)
        return visit_items(walk, value, spot);
    if (value->container->visiting)
        return true;
    value->container->visiting = true;
    bool going = value->kind == VALUE_OBJECT ? visit_object(walk, value, spot) : visit_items(walk, value, spot);
    value->container->visiting = false;
    return going;
}
// NOLINTEND(misc-no-recursion)

bool torch_list_tensors(struct torch_file *file, const struct value *root)
{
    /* The allowance for a walk does not grow with the tensors' bytes. */
    struct reading *reading = file->reading;
    uint64_t held_back = reading->work_left - min_u64(reading->work_left, 256 * MIB);
    reading->work_left -= held_back;
    struct walk walk = { .file = file };
    bool listed = visit(&walk, root, (struct spot){ 0 });
    reading->work_left += held_back;
    if (listed)
        leftovers_take_tree(file, root);
    return listed;
}

static double from_half(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 0x1f);
    double fraction = (double)(bits & 0x3ff);
    double size = exponent == 0 ? ldexp(fraction, -24) : ldexp(fraction + 1024, exponent - 25);
    if (exponent == 0x1f)
        size = fraction == 0 ? INFINITY : NAN;
    return bits & 0x8000 ? -size : size;
}

static bool decode_number(const char *dtype, uint64_t bits, struct value *out)
{
    *out = (struct value){ .kind = VALUE_FLOAT };
    if (text_equal(dtype, "F64")) {
        memcpy(&out->real, &bits, sizeof(bits));
    } else if (text_equal(dtype, "F32") || text_equal(dtype, "BF16")) {
        uint32_t narrow = (uint32_t)(dtype[0] == 'B' ? bits << 16 : bits);
        float real;
        memcpy(&real, &narrow, sizeof(real));
        out->real = real;
    } else if (text_equal(dtype, "F16")) {
        out->real = from_half(bits);
    } else if (text_equal(dtype, "I64") || text_equal(dtype, "I32")) {
        *out = (struct value){ .kind = VALUE_INT, .integer = dtype[1] == '6' ? (int64_t)bits : (int32_t)bits };
    } else {
        return false;
    }
    return true;
}

/* Protocol 2 has no bytes: it spells them as _codecs.encode(text, "latin1"), one code point for each. */
static bool read_scalar_bytes(const struct value *value, uint64_t *out_bits)
{
    const struct call *call = value_call(value);
    bool encoded = call && text_equal(call->callee, "_codecs.encode");
    if (encoded)
        value = value_at(&call->arguments, 0);
    if (!value_is(value, VALUE_TEXT) && !value_is(value, VALUE_BYTES))
        return false;
    *out_bits = 0;
    const uint8_t *bytes = (const uint8_t *)value->text;
    for (size_t at = 0, count = 0; at < value->length; count++) {
        uint64_t byte = bytes[at++];
        if (encoded && byte >= 0x80)
            byte = (byte & 3) << 6 | (bytes[at++] & 0x3f);
        if (count == 8)
            return false;
        *out_bits |= byte << (8 * count);
    }
    return true;
}

static bool numpy_scalar(const struct call *call, struct value *out)
{
    static const char *const types[][2] = {
        { "f8", "F64" }, { "f4", "F32" }, { "f2", "F16" }, { "i8", "I64" }, { "i4", "I32" },
    };
    const struct call *dtype = value_call(value_at(&call->arguments, 0));
    uint64_t bits;
    if (!dtype || text_equal(value_text(value_at(&dtype->state, 1)), ">") ||
        !read_scalar_bytes(value_at(&call->arguments, 1), &bits))
        return false;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_equal(value_text(value_at(&dtype->arguments, 0)), types[i][0]))
            return decode_number(types[i][1], bits, out);
    return false;
}

bool torch_scalar(struct torch_file *file, const struct value *value, struct value *out)
{
    const struct call *call = value_call(value);
    if (call && text_starts(call->callee, "numpy.") && text_ends(call->callee, ".multiarray.scalar"))
        return numpy_scalar(call, out);
    struct found_tensor found;
    const struct tensor *tensor = &found.tensor;
    uint64_t bits = 0;
    return torch_read_tensor(file, value, &found) && tensor->placed && !tensor->obstacle && tensor->elements == 1 &&
           tensor->dtype->block_bytes <= sizeof(bits) &&
           reading_fetch(file->reading, tensor->offset, &bits, tensor->dtype->block_bytes) &&
           decode_number(tensor->dtype->name, bits, out);
}
