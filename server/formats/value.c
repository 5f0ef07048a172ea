#include "server/formats/value.h"

#include <string.h>

#include "common/text.h"

enum {
    MAX_KEPT_NUMBERS = 1024,
    MAX_FIELDS = 48,
};

struct batch {
    struct batch *next;
    uint32_t start;
    uint32_t count;
    struct value values[];
};

bool value_new_container(struct region *region, enum value_kind kind, struct value *out)
{
    struct container *container = REGION_NEW(region, struct container, 1);
    if (!container)
        return false;
    container->keyed = kind == VALUE_DICT;
    *out = (struct value){ .kind = kind, .container = container };
    return kind != VALUE_OBJECT || (container->call = REGION_NEW(region, struct call, 1)) != NULL;
}

static bool all_numbers(const struct value *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i].kind > VALUE_FLOAT)
            return false;
    return true;
}

bool container_add(struct region *region, struct container *container, const struct value *values, size_t count)
{
    uint32_t start = container->count;
    if (__builtin_add_overflow(start, count, &container->count))
        return false;
    if (count == 0 ||
        (!container->keyed && !container->keeps_numbers && start >= MAX_KEPT_NUMBERS && all_numbers(values, count)))
        return true;

    struct batch *batch = region_alloc(region, 1, sizeof(*batch) + count * sizeof(*values));
    if (!batch)
        return false;
    batch->start = start;
    batch->count = (uint32_t)count;
    memcpy(batch->values, values, count * sizeof(*values));
    if (container->last)
        container->last->next = batch;
    else
        container->first = batch;
    container->last = batch;
    return true;
}

bool items_next(struct items *items)
{
    const struct value *of = items->of;
    if (!of || of->kind < VALUE_TUPLE)
        return false;
    if (of->kind < VALUE_LIST) {
        if (items->next == of->length)
            return false;
        items->index = items->next++;
        items->value = &of->items[items->index];
        return true;
    }

    if (!items->batch || items->next == items->batch->count) {
        const struct batch *batch = items->batch ? items->batch->next : of->container->first;
        if (!batch)
            return false;
        items->batch = batch;
        items->next = 0;
    }
    items->index = (items->batch->start + items->next) / (of->container->keyed ? 2 : 1);
    items->key = of->container->keyed ? &items->batch->values[items->next++] : NULL;
    items->value = &items->batch->values[items->next++];
    return true;
}

static const struct value *find_item(const struct value *value, const char *key, size_t most)
{
    if (value->kind < VALUE_LIST || !value->container->keyed)
        return NULL;
    for (struct items items = { .of = value }; items_next(&items) && items.index < most;)
        if (text_equal(value_text(items.key), key))
            return items.value;
    return NULL;
}

static const struct value *find_member(const struct value *value, const char *key, size_t most)
{
    const struct value *found = value ? find_item(value, key, most) : NULL;
    const struct call *call = value_call(value);
    return found || !call ? found : find_item(&call->state, key, most);
}

const struct value *value_get(const struct value *value, const char *key)
{
    return find_member(value, key, SIZE_MAX);
}

const struct value *value_field(const struct value *value, const char *key)
{
    return find_member(value, key, MAX_FIELDS);
}

const struct value *value_at(const struct value *sequence, size_t index)
{
    for (struct items items = { .of = sequence }; items_next(&items) && items.index <= index;)
        if (items.index == index)
            return items.value;
    return NULL;
}

const struct value *value_last(const struct value *sequence)
{
    if (value_is(sequence, VALUE_TUPLE))
        return sequence->length > 0 ? &sequence->items[sequence->length - 1] : NULL;
    const struct batch *batch = value_is(sequence, VALUE_LIST) ? sequence->container->last : NULL;
    return batch ? &batch->values[batch->count - 1] : NULL;
}

bool value_is(const struct value *value, enum value_kind kind)
{
    return value && value->kind == kind;
}

const char *value_text(const struct value *value)
{
    return value_is(value, VALUE_TEXT) ? value->text : NULL;
}

const char *value_global(const struct value *value)
{
    return value_is(value, VALUE_GLOBAL) ? value->text : NULL;
}

const struct call *value_call(const struct value *value)
{
    return value_is(value, VALUE_OBJECT) ? value->container->call : NULL;
}

const void *value_record(const struct value *value)
{
    if (value_call(value))
        value = &value_call(value)->state;
    return value_is(value, VALUE_RECORD) ? value->record : NULL;
}

bool value_count(const struct value *value, uint64_t *out)
{
    if (!value_is(value, VALUE_INT) || value->integer < 0)
        return false;
    *out = (uint64_t)value->integer;
    return true;
}

bool value_counts(const struct value *value, size_t most, uint64_t *out, size_t *out_count)
{
    const struct call *call = value_call(value);
    if (call && text_equal(call->callee, "torch.Size"))
        value = value_at(&call->arguments, 0);
    if (!value_is(value, VALUE_TUPLE) && !value_is(value, VALUE_LIST))
        return false;
    size_t count = 0;
    for (struct items items = { .of = value }; items_next(&items); count++)
        if (count == most || !value_count(items.value, &out[count]))
            return false;
    *out_count = count;
    return true;
}
