#include "server/layouts/families.h"

#include <ctype.h>
#include <string.h>

#include "common/names.h"
#include "server/formats/weight_keys.h"
#include "server/layouts/division.h"

enum {
    MAX_FAMILIES = 64
};

bool layouts_is_side_file(const char *path)
{
    const char *name = path_base(path);
    /* "opt" is also a family of models. */
    return (name_marks_training_state(name, strlen(name)) && !text_starts(name, "opt-")) ||
           text_starts(name, "training_args") || text_equal(path, SLIM_TENSORS_PATH);
}

/* Each run of digits in the file's name becomes `*`, and what a glob would read otherwise becomes `?`. */
static const char *family_pattern(const char *path, struct buf *out)
{
    const char *name = path_base(path);
    buf_truncate(out, 0);
    for (const char *at = path; *at; at++) {
        if (at < name || !isdigit((unsigned char)*at))
            buf_putc(out, (char)(strchr("*[", *at) ? '?' : *at));
        else if (!isdigit((unsigned char)at[1]))
            buf_putc(out, '*');
    }
    return buf_text(out);
}

/* Lower is likelier: the shallowest folder, then the names that loaders look for. */
static unsigned unlikelihood(const char *path)
{
    static const char *const usual[][2] = {
        { "model.safetensors", "model-*-of-*.safetensors" },
        { "pytorch_model.bin", "pytorch_model-*-of-*.bin" },
        { ".metadata", ".metadata" },
        { "consolidated.*", "model.*" },
        { "adapter_model.safetensors", "*_model_states.pt" },
    };
    unsigned rank = 0;
    const char *name = path_base(path);
    while (rank < COUNT_OF(usual) && !text_glob(usual[rank][0], name) && !text_glob(usual[rank][1], name))
        rank++;
    rank += text_ends(name, ".gguf");
    for (const char *at = path; at < name; at++)
        rank += *at == '/' ? COUNT_OF(usual) + 2 : 0;
    return rank;
}

static struct model_family *family_for(struct arena *arena, struct model_families *families, unsigned *ranks,
                                       const char *pattern, unsigned rank)
{
    for (size_t i = 0; i < families->count; i++)
        if (text_equal(families->items[i].pattern, pattern))
            return &families->items[i];
    if (families->count == MAX_FAMILIES && ranks[MAX_FAMILIES - 1] <= rank)
        return NULL;
    size_t at = families->count < MAX_FAMILIES ? families->count++ : MAX_FAMILIES - 1;
    for (; at > 0 && ranks[at - 1] > rank; at--) {
        families->items[at] = families->items[at - 1];
        ranks[at] = ranks[at - 1];
    }
    ranks[at] = rank;
    families->items[at] = (struct model_family){ .pattern = arena_strdup(arena, pattern) };
    return &families->items[at];
}

struct model_families layouts_find_families(struct arena *arena, const char *const *paths, size_t count)
{
    struct model_families families = { .items = ARENA_NEW(arena, struct model_family, MAX_FAMILIES) };
    unsigned ranks[MAX_FAMILIES] = { 0 };
    AUTO_BUF struct buf pattern = { 0 };
    size_t holders = 0;
    for (size_t i = 0; i < count; i++)
        holders += paths[i] != NULL;
    for (size_t i = 0; i < count; i++) {
        if (!paths[i] || (holders > 1 && layouts_is_side_file(paths[i])))
            continue;
        struct model_family *family =
            family_for(arena, &families, ranks, family_pattern(paths[i], &pattern), unlikelihood(paths[i]));
        if (!family)
            continue;
        family->members = arena_grow(arena, family->members, family->count, sizeof(size_t));
        family->members[family->count++] = i;
    }
    for (size_t i = 0; i < families.count; i++) {
        families.likeliest += ranks[i] == ranks[0];
        if (families.items[i].count == 1)
            families.items[i].pattern = paths[families.items[i].members[0]];
    }
    return families;
}
