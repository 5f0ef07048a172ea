/* The verdict on the files of a checkpoint together. */
#include "server/layouts/set.h"

static void find_layouts(struct set *set)
{
    set->layouts = ARENA_NEW(set->arena, const struct layout *, layout_count);
    for (const struct layout *layout = layout_table; layout < layout_table + layout_count; layout++) {
        size_t i = 0;
        while (i < set->count && !pattern_match(layout->sign, set->members[i].path, NULL))
            i++;
        if (i < set->count)
            set->layouts[set->layout_count++] = layout;
    }
}

/* Reports are large, so each is parsed when it is needed and then let go. */
static void read_members(struct set *set)
{
    bool *lists_shards = ARENA_NEW(set->arena, bool, set->count);
    for (size_t i = 0; i < set->count; i++) {
        AUTO_ARENA struct arena *scratch = arena_new();
        json_t *report = json_parse_stored(scratch, set->members[i].report);
        member_read(set, &set->members[i], report);
        found_add(set->found, set->members[i].path, report);
        lists_shards[i] = json_object_get(report, "shards") || text_ends(set->members[i].path, ".metadata");
    }
    set->shape = shape_new(set->arena, set->members, set->count);
    for (size_t i = 0; i < set->count; i++) {
        if (!lists_shards[i] || !set->members[i].report)
            continue;
        AUTO_ARENA struct arena *scratch = arena_new();
        check_shard_list(set, &set->members[i], json_parse_stored(scratch, set->members[i].report));
    }
}

struct set set_read(struct arena *arena, const struct layout_file *files, size_t count, bool names_only,
                    struct err *refusal)
{
    struct set set = {
        .arena = arena,
        .members = ARENA_NEW(arena, struct member, count),
        .count = count,
        .names_only = names_only,
        .found = found_new(arena, count),
        .doubts = arena_json(arena, json_array()),
        .refusal = refusal,
    };
    for (size_t i = 0; i < count; i++)
        set.members[i] = (struct member){ .path = files[i].path,
                                          .size = files[i].size,
                                          .report = names_only ? NULL : files[i].report,
                                          .judged = names_only || files[i].report };
    find_layouts(&set);
    read_members(&set);
    return set;
}

static enum rc judge(struct arena *arena, const struct layout_file *files, size_t count, bool names_only,
                     struct layout_set *out, struct err *err)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    AUTO_ERR struct err refusal = { 0 };
    struct set set = set_read(scratch, files, count, names_only, &refusal);
    check_finished(&set);
    check_parts(&set);
    check_ranks(&set);
    *out = (struct layout_set){
        .nan = check_health(&set),
        .doubts = arena_json(arena, json_incref(set.doubts)),
        .shape = arena_json(arena, json_incref(set.shape)),
    };
    out->found = arena_json(arena, found_finish(set.found));
    return refusal.code ? err_copy(err, &refusal) : RC_OK;
}

enum rc layouts_judge_set(struct arena *arena, const struct layout_file *files, size_t count, struct layout_set *out,
                          struct err *err)
{
    return judge(arena, files, count, false, out, err);
}

enum rc layouts_judge_names(struct arena *arena, const struct layout_file *files, size_t count, struct layout_set *out,
                            struct err *err)
{
    return judge(arena, files, count, true, out, err);
}
