/* Counts the ranks of a checkpoint, and holds it to the number that its files give. */
#include <inttypes.h>
#include <string.h>

#include "common/names.h"
#include "server/layouts/numbered.h"
#include "server/layouts/promises.h"

#define RANKS_HINT                                                                                                     \
    "A rank had not finished, or its host writes to a disk of its own. Send every rank's files with the same "         \
    "attempt= and draft=1, and commit once all are there."

static const char *family_name(struct arena *arena, const char *path, const struct match *match)
{
    AUTO_BUF struct buf name = { 0 };
    for (const char *at = path; *at;) {
        const struct span *blank = at == match->slots[SLOT_RANK].text  ? &match->slots[SLOT_RANK]
                                   : at == match->slots[SLOT_ANY].text ? &match->slots[SLOT_ANY]
                                                                       : NULL;
        buf_putc(&name, (char)(blank ? '#' : *at));
        at += blank ? blank->length : 1;
    }
    return arena_strdup(arena, buf_text(&name));
}

static struct family *find_families(struct set *set, const struct rank_rule *rule, bool *taken, size_t *out_count)
{
    struct numbered_file *files = NULL;
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++) {
        struct member *member = &set->members[i];
        struct match match;
        /* A LoRA's rank and a rank-1 accuracy are of another kind, and each rank's log is no part of the state. */
        if ((taken && taken[i]) || !pattern_match(rule->files, member->path, &match) ||
            match_number(&match, SLOT_RANK) < 0 ||
            pattern_match("*lora*rank* *rank{n}_{n}.{n}* *.log *.txt *.out *.err *.csv *.jsonl *.png *tfevents*",
                          member->path, NULL))
            continue;
        files = arena_grow(set->arena, files, count, sizeof(*files));
        files[count++] = (struct numbered_file){ .member = member,
                                                 .family = family_name(set->arena, member->path, &match),
                                                 .digits = match.slots[SLOT_RANK],
                                                 .number = match_number(&match, SLOT_RANK),
                                                 .total = match_number(&match, SLOT_WORLD) };
        if (taken)
            taken[i] = true;
    }
    return families_group(set->arena, files, count, out_count);
}

struct stated {
    int64_t ranks; /* -1: nothing says */
    const char *by;
    bool by_own_file;
};

/* What the family's first file says, or else the first file in its folder that has the key. `known` remembers those. */
static struct stated find_count(const struct set *set, const struct family *family, const char *key, json_t *known)
{
    const struct member *own = family->files->member;
    if (json_object_get(own->counts, key))
        return (struct stated){ json_integer_value(json_object_get(own->counts, key)), own->path, true };
    size_t folder_length = (size_t)(path_base(own->path) - own->path);
    AUTO_FREE char *question = xasprintf("%s %.*s", key, (int)folder_length, own->path);
    if (!json_object_get(known, question)) {
        struct member *end;
        const struct member *other = set_below(set, own->path, folder_length, &end);
        while (other < end && (!json_object_get(other->counts, key) || strchr(other->path + folder_length, '/')))
            other++;
        json_object_set_new_nocheck(known, question, json_integer(other < end ? other - set->members : -1));
    }
    json_int_t index = json_integer_value(json_object_get(known, question));
    if (index < 0)
        return (struct stated){ .ranks = -1 };
    const struct member *other = &set->members[index];
    return (struct stated){ json_integer_value(json_object_get(other->counts, key)), other->path, false };
}

static void check_family(struct set *set, const struct rank_rule *rule, const struct strings *keys,
                         const struct family *family, json_t *known)
{
    const struct numbered_file *last = &family->files[family->count - 1];
    struct stated stated = { last->total, "their names", true };
    for (size_t i = 0; i < keys->count && stated.ranks < 0; i++)
        stated = find_count(set, family, keys->items[i], known);
    bool proves = rule->absence == ABSENCE_PROVES;
    /* Where rank 0 saves for all, its file may still be named after it. */
    if (!proves && !stated.by_own_file && family->distinct == 1)
        stated.ranks = -1;

    AUTO_JSON json_t *missing = NULL;
    int64_t first = rule->first == FIRST_IS_0_OR_1 ? family->files->number > 0 : rule->first;
    int64_t ranks =
        (int64_t)max_u64((uint64_t)(last->number + 1 - first), stated.ranks > 0 ? (uint64_t)stated.ranks : 0);
    int64_t lacking = family_lacks(family, first, ranks, &missing);
    const char *example = json_string_value(json_array_get(missing, 0));
    if (lacking == 0 || (!proves && family->distinct == 1 && last->number > 1 && stated.ranks < 0))
        return;
    if (stated.ranks == ranks && proves && family->judged)
        set_refuse(set, json_incref(missing), RANKS_HINT,
                   "the checkpoint has %zu of %s, but there were %" PRId64 " ranks according to %s; it lacks %s",
                   family->distinct, last->family, ranks, stated.by, example);
    else if (proves && family->judged)
        set_refuse(set, json_incref(missing), RANKS_HINT, "the checkpoint has %s but lacks a lower rank, such as %s",
                   last->member->path, example);
    else if (stated.ranks == ranks)
        set_note_flaw(set, "world", "it has %zu of %s, but there were %" PRId64 " ranks according to %s",
                      family->distinct, last->family, ranks, stated.by);
    else
        set_note_flaw(set, "gap", "it has %s but lacks a lower rank", last->member->path);
}

static bool is_state(const struct family *family)
{
    return family->files->member->roles || name_suggests_tensors(family->files->member->path);
}

/* Files that begin alike up to their rank (prank_#_checkpoint.pt, prank_#_optimizer.pt) cover the same ranks, unless
 * rank 0 alone writes one, as it may the weights. Such families are neighbours in the list. */
static void check_evenness(struct set *set, const struct family *families, size_t count)
{
    for (size_t start = 0, end; start < count; start = end) {
        const char *name = families[start].files->family;
        size_t length = (size_t)(families[start].files->digits.text - families[start].files->member->path) + 1;
        const struct family *most = &families[start];
        for (end = start + 1; end < count && strncmp(families[end].files->family, name, length) == 0; end++)
            if (is_state(&families[end]) && (!is_state(most) || families[end].distinct > most->distinct))
                most = &families[end];
        for (const struct family *family = families + start; family < families + end; family++)
            if (is_state(family) && family->distinct < most->distinct &&
                (family->distinct > 1 || family->files->member->named_role == ROLE_OPTIMIZER))
                set_note_flaw(set, "uneven", "it has %zu of %s but %zu of %s", family->distinct, family->files->family,
                              most->distinct, most->files->family);
    }
}

static void check_rule(struct set *set, const struct rank_rule *rule, bool *taken)
{
    size_t count;
    const struct family *families = find_families(set, rule, taken, &count);
    struct strings keys = strings_split(set->arena, rule->count_keys ? rule->count_keys : "", ' ');
    AUTO_JSON json_t *known = json_object();
    for (const struct family *family = families; family < families + count; family++) {
        unsigned roles = 0;
        for (size_t i = 0; i < family->count; i++) {
            family->files[i].member->per_rank |= family->distinct > 1;
            roles |= family->files[i].member->roles;
        }
        shape_note_ranks(set->shape, roles, family->files->family, family->distinct);
        if (rule->absence != ABSENCE_IS_FINE)
            check_family(set, rule, &keys, family, known);
    }
    if (rule->absence != ABSENCE_IS_FINE)
        check_evenness(set, families, count);
}

/* A framework's rules may look at one file along several axes. Of the last row's, only the first that fits applies. */
void check_ranks(struct set *set)
{
    bool *taken = ARENA_NEW(set->arena, bool, set->count);
    for (size_t i = 0; i < set->layout_count; i++)
        for (size_t rule = 0; rule < LAYOUT_MAX_RULES && set->layouts[i]->ranks[rule].files; rule++)
            check_rule(set, &set->layouts[i]->ranks[rule], i + 1 == set->layout_count ? taken : NULL);
}
