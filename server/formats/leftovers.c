/* Walks a torch pickle's tree in the order in which torch.c listed its tensors, and writes what stays as JSON. */
#include "server/formats/leftovers.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/formats/facts.h"
#include "server/formats/spare_state.h"
#include "server/formats/torch_tensor.h"
#include "server/formats/weight_keys.h"

enum {
    MAX_DEPTH = 48,
    MAX_VALUES_BYTES = 16 << 20,
};

struct walk {
    struct leftovers *leftovers;
    struct torch_file *file;
    const struct tensor *next; /* the first that the walk has not met */
    struct buf name;           /* the keys that lead here, joined with dots */
    unsigned depth;
    bool in_settings;
    bool in_loader;
};

bool leftovers_block(struct leftovers *leftovers, const char *format, ...)
{
    char text[600];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    AUTO_JSON json_t *valid = json_from_text(text);
    if (!leftovers->obstacle)
        leftovers->obstacle = arena_strdup(leftovers->arena, json_string_value(valid));
    return false;
}

void leftovers_find_weights(struct leftovers *leftovers, const struct tensor *tensors)
{
    struct model_keys keys = model_find_keys(leftovers->arena, tensors);
    if (leftovers->has_weights)
        leftovers->weights_key = keys.likeliest.count ? keys.likeliest.items[0] : "";
}

bool leftovers_keep_tensor(struct leftovers *leftovers, const struct tensor *tensor)
{
    if (leftovers->weights_key && model_weight_name(tensor, leftovers->weights_key))
        return false;
    strings_add(leftovers->arena, &leftovers->tensors, arena_strdup(leftovers->arena, tensor->name));
    return true;
}

static bool block(struct walk *walk, const char *what)
{
    return leftovers_block(walk->leftovers, "holds %.200s at \"%.200s\", which JSON cannot keep", what,
                           buf_text(&walk->name));
}

static bool put_json(struct walk *walk, json_t *json)
{
    json_write(&walk->leftovers->values, json, 0);
    json_decref(json);
    return true;
}

static bool put_text(struct walk *walk, const char *text, size_t length)
{
    if (!text_is_utf8(text, length) || memchr(text, '\0', length))
        return block(walk, "a text that is not valid");
    return put_json(walk, json_from_bytes(text, length));
}

/* A loader may keep its place as a pickle inside the pickle. */
static bool put_bytes(struct walk *walk)
{
    return walk->in_loader ? put_json(walk, json_pack("{s:s}", "$dropped", "bytes")) : block(walk, "raw bytes");
}

static bool put_long_text(struct walk *walk, const struct value *value)
{
    if (value->length == 0)
        return put_bytes(walk);
    if (value->length > MAX_VALUES_BYTES)
        return block(walk, "a text that is too long");
    AUTO_FREE char *text = xmalloc(value->length);
    return reading_fetch(walk->file->reading, (uint64_t)value->integer, text, value->length) &&
           put_text(walk, text, value->length);
}

static bool is_tensor(struct walk *walk, const struct value *value)
{
    struct found_tensor found;
    return value->kind >= VALUE_RECORD && torch_read_tensor(walk->file, value, &found);
}

/* Writes nothing for a weight. */
static bool put_tensor(struct walk *walk)
{
    const struct tensor *tensor = walk->next;
    if (walk->leftovers->item || !tensor || !text_equal(tensor->name, buf_text(&walk->name)))
        return block(walk, "a tensor without a name of its own");
    walk->next = tensor->next;
    if (tensor->obstacle)
        return leftovers_block(walk->leftovers, "holds the tensor \"%.200s\", which %s", tensor->name,
                               tensor->obstacle);
    if (leftovers_keep_tensor(walk->leftovers, tensor))
        put_json(walk, json_pack("{s:o}", "$tensor", json_from_text(tensor->name)));
    return true;
}

/* Whether it is at or below the present name. */
static bool is_here(const struct walk *walk, const struct tensor *tensor)
{
    return tensor && text_starts(tensor->name, buf_text(&walk->name)) && strchr(".", tensor->name[walk->name.length]);
}

/* Passes over those, and counts them. */
static size_t drop_tensors(struct walk *walk)
{
    size_t count = 0;
    for (; is_here(walk, walk->next); walk->next = walk->next->next)
        count++;
    return count;
}

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH
static bool put_value(struct walk *walk, const struct value *value);

/* Torch keeps the state of its generators as bytes. */
static bool has_only_byte_tensors(const struct walk *walk)
{
    for (const struct tensor *tensor = walk->next; is_here(walk, tensor); tensor = tensor->next)
        if (!spare_may_be_rng(tensor))
            return false;
    return true;
}

/* Writes nothing for what is dropped. `key` is NULL in a list. */
static bool put_item(struct walk *walk, const struct value *holder, const char *key, const struct value *value)
{
    size_t length = key ? strlen(key) : 0;
    bool may_be_state = !walk->in_settings && value->kind >= VALUE_RECORD;
    if ((key && spare_is_optimizer_member(key, length) && spare_holds_optimizer(holder)) ||
        spare_is_optimizer_object(value)) {
        walk->leftovers->optimizer_tensors += drop_tensors(walk);
        return true;
    }
    if (may_be_state && ((key && spare_names_rng(key, length) && has_only_byte_tensors(walk)) ||
                         ((!key || spare_names_scheduler(key, length)) && spare_is_scheduler(value)))) {
        drop_tensors(walk);
        return true;
    }
    const struct walk outside = *walk;
    walk->in_settings |= key && spare_names_settings(key, length);
    walk->in_loader |= key && !walk->in_settings && spare_names_loader(key, length);
    bool written = put_value(walk, value);
    walk->in_settings = outside.in_settings;
    walk->in_loader = outside.in_loader;
    return written;
}

/* In JSON, 1 and "1" are the same key. */
static bool has_keys_alike(const struct value *dict)
{
    bool has_number = false;
    bool has_digits = false;
    int64_t number;
    for (struct items items = { .of = dict }; items_next(&items);) {
        has_number |= value_is(items.key, VALUE_INT);
        has_digits |= value_text(items.key) && parse_i64(items.key->text, &number);
    }
    return has_number && has_digits;
}

static bool put_member(struct walk *walk, const struct items *items, bool is_first)
{
    struct buf *out = &walk->leftovers->values;
    char number[NUMBER_TEXT_SIZE];
    const char *key = value_text(items->key);
    if (items->key && !key && !value_is(items->key, VALUE_INT))
        return block(walk, "a key that is neither a text nor a whole number");
    const char *name = key ? key : format_i64(items->key ? items->key->integer : (int64_t)items->index, number);
    size_t start = out->length;
    size_t name_length = walk->name.length;
    buf_puts(out, is_first ? "" : ",");
    if (items->key) {
        buf_printf(out, "\n%*s", (int)walk->depth, "");
        if (!put_text(walk, name, key ? items->key->length : strlen(name)))
            return false;
        buf_puts(out, ": ");
    }
    size_t value_start = out->length;
    buf_printf(&walk->name, "%s%s", name_length ? "." : "", name);
    bool written = put_item(walk, items->of, items->key ? name : NULL, items->value);
    buf_truncate(&walk->name, name_length);
    if (out->length == value_start && items->key)
        buf_truncate(out, start);
    else if (out->length == value_start)
        buf_puts(out, "null");
    return written;
}

static bool put_items(struct walk *walk, const struct value *value, bool keyed)
{
    struct buf *out = &walk->leftovers->values;
    if (keyed && has_keys_alike(value))
        return block(walk, "keys that are numbers beside keys that are digits");
    buf_putc(out, keyed ? '{' : '[');
    size_t start = out->length;
    for (struct items items = { .of = value }; items_next(&items);)
        if (!put_member(walk, &items, out->length == start))
            return false;
    buf_putc(out, keyed ? '}' : ']');
    return true;
}

static bool is_one_of(const char *callee, const char *const *names, size_t count)
{
    return strings_contain(&(struct strings){ (const char **)names, count }, callee);
}

static bool is_plain_dict(const struct call *call)
{
    struct items arguments = { .of = &call->arguments };
    struct items state = { .of = &call->state };
    bool has_state = call->state.kind != VALUE_NONE && (call->state.kind != VALUE_DICT || items_next(&state));
    if (text_equal(call->callee, "collections.defaultdict"))
        return !has_state;
    return !has_state && !items_next(&arguments) &&
           (text_equal(call->callee, "collections.OrderedDict") || text_ends(call->callee, ".AttributeDict"));
}

/* Only the classes that are no more than their values. */
static bool put_object(struct walk *walk, const struct value *value)
{
    static const char *const namespaces[] = { "argparse.Namespace", "types.SimpleNamespace" };
    static const char *const wrappers[] = { "builtins.set", "__builtin__.set", "builtins.frozenset",
                                            "__builtin__.frozenset", "torch.Size" };
    const struct call *call = value->container->call;
    struct value number;
    if (torch_scalar(walk->file, value, &number))
        return put_value(walk, &number);
    if (text_equal(call->callee, "_codecs.encode")) /* protocol 2 spells bytes so */
        return put_bytes(walk);
    if (is_plain_dict(call))
        return put_items(walk, value, true);
    if (is_one_of(call->callee, namespaces, COUNT_OF(namespaces)))
        return put_items(walk, &call->state, true);
    if (is_one_of(call->callee, wrappers, COUNT_OF(wrappers)))
        return put_items(walk, value_at(&call->arguments, 0), false);
    if (text_equal(call->callee, "collections.Counter"))
        return put_items(walk, value_at(&call->arguments, 0), true);
    if (text_equal(call->callee, "torch.device"))
        return put_items(walk, &call->arguments, false);
    if (text_starts(call->callee, "pathlib."))
        return put_json(walk, facts_to_json(value, NULL));
    return block(walk, arena_printf(walk->leftovers->arena, "an object of the class %s", call->callee));
}

static bool put_container(struct walk *walk, const struct value *value)
{
    if (walk->depth == MAX_DEPTH)
        return block(walk, "values that nest too deeply, or hold themselves,");
    walk->depth++;
    bool written =
        value->kind == VALUE_OBJECT ? put_object(walk, value) : put_items(walk, value, value->kind == VALUE_DICT);
    walk->depth--;
    return written;
}

static bool put_value(struct walk *walk, const struct value *value)
{
    if (walk->leftovers->values.length > MAX_VALUES_BYTES || !reading_spend(walk->file->reading, 1))
        return leftovers_block(walk->leftovers, "holds more than %d MiB of plain values", MAX_VALUES_BYTES >> 20);
    if (is_tensor(walk, value))
        return put_tensor(walk);
    switch (value->kind) {
    case VALUE_OPAQUE:
        return put_long_text(walk, value);
    case VALUE_TEXT:
    case VALUE_GLOBAL:
        return put_text(walk, value->text, value->length);
    case VALUE_BYTES:
        return put_bytes(walk);
    case VALUE_RECORD:
    case VALUE_PERSISTENT:
        return block(walk, "a bare storage");
    case VALUE_TUPLE:
    case VALUE_LIST:
    case VALUE_DICT:
    case VALUE_OBJECT:
        return put_container(walk, value);
    default:
        return put_json(walk, facts_to_json(value, NULL));
    }
}
// NOLINTEND(misc-no-recursion)

void leftovers_take_tree(struct torch_file *file, const struct value *root)
{
    struct leftovers *leftovers = file->reading->leftovers;
    if (!leftovers)
        return;
    struct walk walk = { .leftovers = leftovers, .file = file, .next = file->reading->tensors };
    walk.in_loader = leftovers->item && spare_path_names(spare_names_loader, leftovers->item->name);
    if (leftovers->item)
        buf_puts(&walk.name, leftovers->item->name);
    else
        leftovers_find_weights(leftovers, walk.next);
    leftovers->is_complete = put_value(&walk, root);
    if (leftovers->is_complete && walk.next)
        leftovers->is_complete =
            leftovers_block(leftovers, "holds the tensor \"%.200s\" where it cannot be reached", walk.next->name);
    buf_free(&walk.name);
}
