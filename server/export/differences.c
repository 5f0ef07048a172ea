#include "server/export/differences.h"

#include <string.h>

/* Every item repeats the keys above it, so without these a small config could make a huge reply. */
enum {
    MAX_CONFIG_ITEMS = 10000,
    MAX_CONFIG_KEY_BYTES = 4 << 20,
};

static const char *status_of(bool in_ours, bool in_theirs)
{
    if (in_ours && in_theirs)
        return "changed";
    return in_ours ? "added" : "removed";
}

static json_t *file_to_json(const struct file *file)
{
    return file ? json_pack("{s:I, s:s}", "size", (json_int_t)file->size, "sha256", DIGEST_HEX(&file->digest))
                : json_null();
}

json_t *differences_of_files(const struct files *ours, const struct files *theirs)
{
    json_t *items = json_array();
    for (size_t i = 0, j = 0; i < ours->count || j < theirs->count;) {
        int order = i < ours->count ? -1 : 1;
        if (i < ours->count && j < theirs->count)
            order = strcmp(ours->items[i].path, theirs->items[j].path);
        const struct file *a = order <= 0 ? &ours->items[i++] : NULL;
        const struct file *b = order >= 0 ? &theirs->items[j++] : NULL;
        if (!a || !b || !digest_equal(&a->digest, &b->digest))
            json_array_append_new(items, json_pack("{s:o, s:s, s:o, s:o}", "path",
                                                   json_from_text(a ? a->path : b->path), "status", status_of(a, b),
                                                   "value", file_to_json(a), "against", file_to_json(b)));
    }
    return items;
}

/* The keys of both, sorted. Either may be NULL. */
static struct strings keys_of_both(struct arena *arena, const json_t *a, const json_t *b)
{
    struct strings keys = { 0 };
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach ((json_t *)a, key, member)
        strings_add(arena, &keys, key);
    json_object_foreach ((json_t *)b, key, member)
        if (!json_object_get(a, key))
            strings_add(arena, &keys, key);
    strings_sort(&keys);
    return keys;
}

static json_t *item_new(const char *member, const char *name, const json_t *a, const json_t *b)
{
    return json_pack("{s:o, s:s, s:O?, s:O?}", member, json_from_text(name), "status", status_of(a, b), "value", a,
                     "against", b);
}

json_t *differences_of_metrics(const struct metrics *ours, const struct metrics *theirs)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const json_t *our_values = arena_json(arena, metrics_to_json(ours));
    const json_t *their_values = arena_json(arena, metrics_to_json(theirs));
    struct strings names = keys_of_both(arena, our_values, their_values);
    json_t *items = json_array();
    for (size_t i = 0; i < names.count; i++) {
        const json_t *a = json_object_get(our_values, names.items[i]);
        const json_t *b = json_object_get(their_values, names.items[i]);
        if (!json_same(a, b))
            json_array_append_new(items, item_new("name", names.items[i], a, b));
    }
    return items;
}

struct walk {
    json_t *items;
    struct buf key;
    size_t key_bytes; /* of all items */
    bool cut;
};

/* An object gives way to its members, unless it has none or the other side holds something else there. */
static bool opens(const json_t *a, const json_t *b)
{
    return (!a || json_is_object(a)) && (!b || json_is_object(b)) && json_object_size(a) + json_object_size(b) > 0;
}

static void add_leaf(struct walk *walk, const json_t *a, const json_t *b)
{
    walk->key_bytes += walk->key.length;
    walk->cut = json_array_size(walk->items) == MAX_CONFIG_ITEMS || walk->key_bytes > MAX_CONFIG_KEY_BYTES;
    if (!walk->cut)
        json_array_append_new(walk->items, item_new("key", buf_text(&walk->key), a, b));
}

static void walk_members(struct walk *walk, const json_t *ours, const json_t *theirs) /* NOLINT(misc-no-recursion) */
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct strings keys = keys_of_both(arena, ours, theirs);
    size_t length = walk->key.length;
    for (size_t i = 0; i < keys.count && !walk->cut; i++) {
        const json_t *a = json_object_get(ours, keys.items[i]);
        const json_t *b = json_object_get(theirs, keys.items[i]);
        buf_puts(&walk->key, keys.items[i]);
        if (opens(a, b)) {
            buf_putc(&walk->key, '.');
            walk_members(walk, a, b);
        } else if (!json_same(a, b)) {
            add_leaf(walk, a, b);
        }
        buf_truncate(&walk->key, length);
    }
}

json_t *differences_of_configs(const json_t *ours, const json_t *theirs, bool *cut)
{
    struct walk walk = { .items = json_array() };
    walk_members(&walk, ours, theirs);
    buf_free(&walk.key);
    *cut |= walk.cut;
    return walk.items;
}
