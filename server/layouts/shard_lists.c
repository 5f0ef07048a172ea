/* Holds a checkpoint to its own lists of shards: an index, a DCP's metadata, or TensorFlow's. */
#include <inttypes.h>
#include <string.h>

#include "common/names.h"
#include "server/layouts/promises.h"
#include "server/layouts/set.h"

#define SAME_SAVE_HINT "Upload the shards and their list from one and the same finished save."

const struct member *set_loaded_instead(const struct set *set, const char *whole)
{
    /* In the order in which transformers tries them. diffusers, by contrast, goes by an index wherever there is one. */
    static const char *const order[] = { "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin" };
    size_t folder_length = (size_t)(path_base(whole) - whole);
    for (size_t i = 0; text_equal(path_base(whole), "pytorch_model.bin") && i < COUNT_OF(order); i++) {
        const struct member *first = set_find(set, whole, folder_length, order[i]);
        if (first)
            return first;
    }
    return text_starts(path_base(whole), "diffusion_") ? NULL : set_find(set, "", 0, whole);
}

/* Whether every range of `faults` lies in those of `spared`. Each is [start, end, start, end, …]. */
static bool is_covered(const json_t *faults, const json_t *spared)
{
    for (size_t i = 0; i + 1 < json_array_size(faults); i += 2) {
        uint64_t start = (uint64_t)json_integer_value(json_array_get(faults, i));
        uint64_t end = (uint64_t)json_integer_value(json_array_get(faults, i + 1));
        uint64_t covered = 0;
        for (size_t j = 0; j + 1 < json_array_size(spared); j += 2) {
            uint64_t from = max_u64(start, (uint64_t)json_integer_value(json_array_get(spared, j)));
            uint64_t to = min_u64(end, (uint64_t)json_integer_value(json_array_get(spared, j + 1)));
            covered += to > from ? to - from : 0;
        }
        if (covered < end - start)
            return false;
    }
    return json_is_array(faults);
}

/* Only the metadata knows which items of a shard are neither weights nor the optimizer's. */
static enum fault_place place_fault(const struct member *shard, const json_t *report, const char *ranges,
                                    const json_t *list_report, const char *name)
{
    AUTO_JSON json_t *whole = json_pack("[i, I]", 0, (json_int_t)shard->size);
    AUTO_JSON json_t *others = json_array();
    const json_t *faults = json_object_get(report, "items") ? json_object_get(report, ranges) : whole;
    json_array_extend(others, json_object_get(json_object_get(list_report, "spared"), name));
    if (is_covered(faults, others))
        return FAULT_IN_RECORD;
    json_array_extend(others, json_object_get(json_object_get(list_report, "unclear"), name));
    return is_covered(faults, others) ? FAULT_IN_UNCLEAR : FAULT_IN_STATE;
}

/* `wanted` is a size, or [tensors, hashes] from an index. NULL if the shard fits. */
static const char *find_misfit(struct set *set, const struct member *list, const json_t *list_report, const char *name,
                               struct member *shard, const json_t *wanted)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const json_t *report = json_parse_stored(arena, shard->report);
    const char *format = json_member_text(report, "format");
    uint64_t size = (uint64_t)json_integer_value(wanted);
    bool tiled = text_equal(format, "distcp") || text_equal(format, "torch");
    json_int_t named = json_integer_value(json_array_get(wanted, 0));
    json_int_t held = json_integer_value(json_object_get(report, "tensors"));
    const json_t *hashes = json_object_get(report, "name_hashes");
    if (shard->nan && text_ends(shard->path, ".distcp"))
        shard->nan = place_fault(shard, report, "nan_ranges", list_report, name);
    if (shard->infinity && text_ends(shard->path, ".distcp"))
        shard->infinity = place_fault(shard, report, "inf_ranges", list_report, name);

    if (shard->size < size || (size > 0 && tiled && shard->size != size))
        return arena_printf(set->arena, "%s has %" PRIu64 " bytes, but %s describes %" PRIu64, shard->path, shard->size,
                            list->path, size);
    if (named > 0 && hashes && (held < named || (held == named && !json_equal(hashes, json_array_get(wanted, 1)))))
        return arena_printf(set->arena, "%s does not hold all the tensors that %s puts in it", shard->path, list->path);
    /* Items that an extension compressed or encrypted are in no format that is known here. */
    if (report && text_ends(shard->path, ".distcp") && shard->size > 0 &&
        !json_object_get(list_report, "transformed") && !promise_allows(promise_of(shard->path), format))
        return arena_printf(set->arena, "the start of %s is zeroed or foreign: it is not the shard that %s describes",
                            shard->path, list->path);
    return NULL;
}

/* A shard's name follows the first `stem_length` bytes of the list's path. */
static void check_shards(struct set *set, const struct member *list, const json_t *report, size_t stem_length,
                         const struct member *instead)
{
    json_t *shards = json_object_get(report, "shards");
    AUTO_JSON json_t *missing = json_array();
    size_t missing_count = 0;
    const struct member *misfit = NULL;
    const char *problem = NULL;
    const char *name;
    json_t *wanted;
    json_object_foreach (shards, name, wanted) {
        struct member *shard = set_find(set, list->path, stem_length, path_strip_dot(name));
        instead = shard == instead ? NULL : instead;
        if (shard && !problem && (problem = find_misfit(set, list, report, name, shard, wanted)))
            misfit = shard;
        if (!shard && missing_count++ < MAX_LISTED_MISSING)
            json_array_append_new(missing, json_from_text(arena_printf(set->arena, "%.*s%s", (int)stem_length,
                                                                       list->path, path_strip_dot(name))));
    }
    if (instead && (problem || missing_count)) {
        found_warn(set->found, list->path,
                   arena_printf(set->arena, "is a stale index: its shards are not here, and loaders open %s instead",
                                instead->path));
    } else if (problem && set->refusal->code == RC_OK) {
        set_refuse(set, NULL, SAME_SAVE_HINT, "%s", problem);
        err_detail(set->refusal, "path", json_from_text(misfit->path));
    } else if (missing_count) {
        set_refuse(set, json_incref(missing), SEND_ALL_HINT,
                   "the checkpoint lacks %zu of the %zu shards that %s names, %s%s", missing_count,
                   json_object_size(shards), list->path, missing_count > 1 ? "such as " : "namely ",
                   json_string_value(json_array_get(missing, 0)));
    }
}

static bool has_shard_beside(const struct set *set, const char *path, size_t folder_length)
{
    AUTO_FREE char *start = xasprintf("%.*s__", (int)folder_length, path);
    struct member *end;
    for (const struct member *member = set_below(set, start, strlen(start), &end); member < end; member++)
        if (text_ends(member->path, ".distcp"))
            return true;
    return false;
}

/* A whole pickle of another class may be some other writer's metadata. Anything else cannot be loaded. */
static void check_unreadable_metadata(struct set *set, const struct member *list, const json_t *report,
                                      size_t folder_length)
{
    if (!pattern_match(".metadata __{n}.metadata", list->path, NULL) ||
        !has_shard_beside(set, list->path, folder_length))
        return;
    if (text_equal(json_member_text(report, "format"), "pickle"))
        doubts_add(set->doubts, "unrecognised", "%s is a pickle, but not the metadata that torch writes", list->path);
    else
        set_refuse(set, NULL, "Save the checkpoint again, and upload it once the save has finished.",
                   "%s %s, so the shards beside it cannot be loaded", list->path,
                   json_object_get(report, "blank") ? "holds nothing" : "has a zeroed or foreign start");
}

void check_shard_list(struct set *set, const struct member *list, const json_t *report)
{
    const char *format = json_member_text(report, "format");
    const char *name = path_base(list->path);
    size_t folder_length = (size_t)(name - list->path);
    if (text_equal(format, "dcp_metadata") && text_ends(name, ".metadata")) {
        check_shards(set, list, report, folder_length, NULL);
    } else if (text_equal(format, "tf_index") && text_ends(name, ".index")) {
        check_shards(set, list, report, strlen(list->path) - strlen(".index"), NULL);
    } else if (text_equal(format, "shard_index") && pattern_match("*.index*.json *.weights.json", name, NULL)) {
        const char *ending = strstr(name, ".index.json");
        const struct member *instead =
            ending ? set_loaded_instead(set, arena_strndup(set->arena, list->path, (size_t)(ending - list->path)))
                   : NULL;
        check_shards(set, list, report, folder_length, instead);
    } else {
        check_unreadable_metadata(set, list, report, folder_length);
    }
}
