#include "server/layouts/division.h"

#include <string.h>

#include "common/names.h"
#include "server/formats/formats.h"
#include "server/layouts/set.h"

/* What a file's report says, or for a shard its metadata's. */
struct contents {
    bool is_read; /* in full, and as a format of training state */
    bool is_shard;
    bool can_split;
    bool is_bare_optimizer;                 /* what torch's Optimizer.state_dict() returns, and nothing else */
    bool is_scheduler;                      /* of the learning rate, or of the loss's scale */
    bool has_more;                          /* keys or tensors that are not an optimizer's */
    json_int_t weights, unclear, optimizer; /* tensors */
    double weight_share, optimizer_share;   /* of its bytes */
    size_t list;                            /* the index of a shard's metadata */
};

static json_int_t role_count(const json_t *report, const char *member)
{
    return json_integer_value(json_object_get(json_object_get(report, "roles"), member));
}

static bool has_key(const json_t *report, const char *key)
{
    const json_t *keys = json_object_get(report, "keys");
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (text_equal(json_string_value(json_array_get(keys, i)), key))
            return true;
    return false;
}

/* Reports from before there were `role_bytes` only count tensors, which then stand for their bytes. */
static void find_shares(const json_t *report, uint64_t size, struct contents *out)
{
    const json_t *bytes = json_object_get(report, "role_bytes");
    double weights =
        bytes ? json_number_value(json_object_get(bytes, "weights")) : (double)(out->weights + out->unclear);
    double optimizer = bytes ? json_number_value(json_object_get(bytes, "optimizer")) : (double)out->optimizer;
    /* Tensors that share a storage add up to more than the file. */
    double total = bytes && (double)size > weights + optimizer ? (double)size : weights + optimizer;
    out->weight_share = total > 0 ? weights / total : 0;
    out->optimizer_share = total > 0 ? optimizer / total : 0;
}

bool layouts_needs_reading(const json_t *report)
{
    return (json_object_get(report, "tensors") && !json_object_get(report, "roles")) ||
           formats_report_outgrew_old_budget(report);
}

static void read_contents(const struct set *set, size_t index, struct contents *all)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const struct member *member = &set->members[index];
    json_t *report = json_parse_stored(arena, member->report);
    const char *format = json_member_text(report, "format");
    bool is_metadata = text_equal(format, "dcp_metadata");
    struct contents contents = {
        .is_read = format && !json_object_get(report, "limit") && !json_object_get(report, "damage") &&
                   !layouts_needs_reading(report),
        .can_split = is_metadata || text_equal(format, "torch") || text_equal(format, "torch_legacy"),
        .is_bare_optimizer = has_key(report, "state") && has_key(report, "param_groups") &&
                             json_array_size(json_object_get(report, "keys")) == 2 &&
                             (is_metadata || !json_object_get(report, "weights")), /* a flat name is not among `keys` */
        .has_more = role_count(report, "unclear") + role_count(report, "record") > 0 ||
                    json_array_size(json_object_get(report, "keys")) >
                        (size_t)has_key(report, "state") + has_key(report, "param_groups"),
        .is_scheduler = has_key(report, "last_epoch") || has_key(report, "last_batch_iteration") ||
                        has_key(report, "growth_factor"),
        .weights = role_count(report, "weight"),
        .unclear = role_count(report, "unclear"),
        .optimizer = role_count(report, "optimizer"),
        .list = index,
    };
    json_t *shards = is_metadata ? json_object_get(report, "shards") : NULL;
    uint64_t size = is_metadata ? 0 : member->size;
    for (void *at = json_object_iter(shards); at; at = json_object_iter_next(shards, at))
        size += (uint64_t)json_integer_value(json_object_iter_value(at));
    find_shares(report, size, &contents);
    if (!all[index].is_shard)
        all[index] = contents;

    contents.is_shard = true;
    for (void *at = json_object_iter(shards); at; at = json_object_iter_next(shards, at)) {
        AUTO_FREE char *path = layouts_path_beside(member->path, json_object_iter_key(at));
        const struct member *shard = set_find(set, "", 0, path);
        if (shard && shard != member)
            all[shard - set->members] = contents;
    }
}

/* A row of the table names it, or its own structure does. A word in its name is not enough, and a weight inside it
 * outweighs any name. */
static bool is_spare(const struct member *member, const struct contents *contents)
{
    const char *name = path_base(member->path);
    enum file_role role = member->named_by_table ? member->named_role : ROLE_NONE;
    if (!contents->is_read)
        return false;
    if (contents->is_bare_optimizer)
        return true;
    if (role == ROLE_NONE || role == ROLE_WEIGHTS || role == ROLE_PROGRESS || contents->weights > 0)
        return false;
    /* Hand-written loops use the plainer names as well, for whatever they like. */
    if (role == ROLE_SCHEDULER)
        return contents->is_scheduler;
    if (role == ROLE_LOADER)
        return contents->unclear == 0;
    return !text_starts(name, "optimizer") || !contents->can_split || !contents->has_more;
}

/* ZeRO-3 leaves its model's files hollow, and the values with the optimizer, unless the job also gathers them. */
static const char *find_missing_weights(const struct set *set, const struct file_share *shares)
{
    const struct member *hollow = NULL;
    const struct member *partition = NULL;
    bool has_weights = false;
    bool has_gathered = false;
    for (size_t i = 0; i < set->count; i++) {
        const struct member *member = &set->members[i];
        if (pattern_match("*zero_pp_rank_*_model_states.pt", member->path, NULL)) {
            partition = member;
        } else if (member->hollow) {
            hollow = member;
        } else if (shares[i].fate != FATE_DROPPED && member->roles & 1U << ROLE_WEIGHTS && !member->unread) {
            has_weights = true;
            has_gathered |= member->plain_weights && member->named_role == ROLE_WEIGHTS;
        }
    }
    if (hollow || (partition && !has_gathered))
        return arena_printf(set->arena,
                            "%s does not hold its weights whole, so the optimizer's files may have the only copy, as "
                            "under ZeRO-3",
                            (hollow ? hollow : partition)->path);
    return has_weights ? NULL : "no file besides the optimizer's is known to hold the weights";
}

/* Returns why it cannot be. */
static const char *choose_split(const struct set *set, const struct contents *all, struct division *out)
{
    for (size_t i = 0; i < set->count; i++) {
        if (all[i].is_shard || all[i].optimizer == 0)
            continue;
        if (!all[i].can_split || !all[i].is_read)
            return arena_printf(set->arena, "%s holds optimizer state, in a form that cannot be split",
                                set->members[i].path);
        if (out->split < set->count)
            return arena_printf(
                set->arena, "%s and %s each hold optimizer state beside other things, and only one file can be split",
                set->members[out->split].path, set->members[i].path);
        out->split = i;
    }
    if (out->split == set->count)
        return "nothing in it is known to be an optimizer's state";
    for (size_t i = 0; i < set->count; i++)
        if (all[i].list == out->split)
            out->shares[i].fate = all[i].is_shard ? FATE_SHARD : FATE_SPLIT;
    return NULL;
}

static struct file_share share_of(const struct member *member, const struct member *list,
                                  const struct contents *contents)
{
    uint64_t size = member->size;
    if (is_spare(list, contents))
        return (struct file_share){ .optimizer =
                                        list->roles & 1U << ROLE_OPTIMIZER || contents->is_bare_optimizer ? size : 0,
                                    .fate = FATE_DROPPED };
    if (contents->optimizer > 0) {
        uint64_t optimizer = min_u64((uint64_t)((double)size * contents->optimizer_share), size);
        return (struct file_share){ min_u64((uint64_t)((double)size * contents->weight_share), size - optimizer),
                                    optimizer, FATE_STAYS };
    }
    if (list->roles & 1U << ROLE_WEIGHTS)
        return (struct file_share){ .weights = size };
    return (struct file_share){ .optimizer = list->roles & 1U << ROLE_OPTIMIZER ? size : 0 };
}

struct division layouts_divide(struct arena *arena, const struct layout_file *files, size_t count)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    AUTO_ERR struct err refusal = { 0 };
    struct set set = set_read(scratch, files, count, false, &refusal);
    struct contents *all = ARENA_NEW(scratch, struct contents, count);
    struct division division = { .shares = ARENA_NEW(arena, struct file_share, count), .split = count };
    bool drops_optimizer = false;
    for (size_t i = 0; i < count; i++)
        read_contents(&set, i, all);
    for (size_t i = 0; i < count; i++) {
        division.shares[i] = share_of(&set.members[i], &set.members[all[i].list], &all[i]);
        drops_optimizer |= division.shares[i].fate == FATE_DROPPED && division.shares[i].optimizer > 0;
    }

    const char *why_whole = drops_optimizer ? NULL : choose_split(&set, all, &division);
    why_whole = why_whole ? why_whole : find_missing_weights(&set, division.shares);
    if (why_whole) {
        division.why_whole = arena_strdup(arena, why_whole);
        division.split = count;
    }
    for (size_t i = 0; i < count; i++) {
        struct file_share *share = &division.shares[i];
        share->fate = why_whole ? FATE_STAYS : share->fate;
        if (share->fate != FATE_STAYS)
            division.saving += share->fate == FATE_DROPPED ? files[i].size : share->optimizer;
    }
    return division;
}
