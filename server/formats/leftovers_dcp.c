/* The leftovers of a DCP, whose tree is flattened into names such as "optim.state.0.exp_avg". */
#include "server/formats/leftovers.h"

#include "server/formats/readers.h"
#include "server/formats/spare_state.h"

enum {
    MAX_OPTIMIZERS = 64
};

/* Where there are `param_groups`, there is an optimizer. Each prefix is empty or ends with a dot. */
static struct strings find_optimizers(struct arena *arena, const struct plain_item *items)
{
    static const char member[] = "param_groups";
    struct strings prefixes = { 0 };
    for (const struct plain_item *item = items; item && prefixes.count < MAX_OPTIMIZERS; item = item->next) {
        const char *found = strstr(item->name, member);
        if (!found || (found > item->name && found[-1] != '.') || !strchr(".", found[strlen(member)]))
            continue;
        AUTO_FREE char *prefix = xasprintf("%.*s", (int)(found - item->name), item->name);
        if (!strings_contain(&prefixes, prefix))
            strings_add(arena, &prefixes, arena_strdup(arena, prefix));
    }
    return prefixes;
}

static bool is_optimizers(const struct strings *prefixes, const char *name)
{
    for (size_t i = 0; i < prefixes->count; i++) {
        const char *member = text_starts(name, prefixes->items[i]) ? name + strlen(prefixes->items[i]) : NULL;
        if (member && spare_is_optimizer_member(member, strcspn(member, ".")))
            return true;
    }
    return false;
}

void leftovers_take_dcp(struct reading *reading, const struct plain_item *items, size_t entries)
{
    struct leftovers *leftovers = reading->leftovers;
    struct arena *arena = leftovers->arena;
    struct strings optimizers = find_optimizers(arena, items);
    size_t met = reading->tensor_count;
    leftovers_find_weights(leftovers, reading->tensors);
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next) {
        if (is_optimizers(&optimizers, tensor->name))
            leftovers->optimizer_tensors++;
        else if (!spare_path_names(spare_names_rng, tensor->name) || !spare_may_be_rng(tensor))
            leftovers_keep_tensor(leftovers, tensor);
    }
    /* The items come last first, so this puts them in order. */
    for (const struct plain_item *item = items; item; item = item->next, met++) {
        /* A name without further keys may be that of a seed. */
        size_t first = strcspn(item->name, ".");
        if (is_optimizers(&optimizers, item->name) || (item->name[first] && spare_names_rng(item->name, first)))
            continue;
        struct plain_item *copy = ARENA_NEW(arena, struct plain_item, 1);
        *copy = (struct plain_item){ leftovers->items, arena_strdup(arena, item->name), arena_strdup(arena, item->path),
                                     item->offset, item->length };
        leftovers->items = copy;
    }
    buf_putc(&leftovers->values, '{');
    leftovers->is_complete = met == entries || leftovers_block(leftovers, "names items that could not be found");
}

enum rc leftovers_read_item(struct leftovers *leftovers, const struct plain_item *item, struct source *shard,
                            struct err *err)
{
    struct buf *out = &leftovers->values;
    size_t start = out->length;
    AUTO_JSON json_t *name = json_from_text(item->name);
    buf_puts(out, start > 1 ? ",\n " : "\n ");
    json_write(out, name, 0);
    buf_puts(out, ": ");

    AUTO_READING struct reading *reading = reading_new(shard, NULL, err);
    reading->leftovers = leftovers;
    leftovers->item = item;
    leftovers->is_complete = false;
    read_torch_item(reading, item->offset, item->length);
    if (reading->failed)
        return err->code;
    if (leftovers->is_complete)
        return RC_OK;
    if (!spare_path_names(spare_names_rng, item->name)) {
        leftovers_block(leftovers, "holds \"%.200s\" in a form that cannot be read", item->name);
        return RC_OK;
    }
    buf_truncate(out, start);
    leftovers->obstacle = NULL;
    leftovers->is_complete = true;
    return RC_OK;
}

void leftovers_close_items(struct leftovers *leftovers)
{
    buf_putc(&leftovers->values, '}');
}
