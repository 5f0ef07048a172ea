/* What one file is for, and what there is to doubt about it alone. */
#include <string.h>

#include "common/names.h"
#include "server/formats/tensor_roles.h"
#include "server/formats/words.h"
#include "server/layouts/promises.h"
#include "server/layouts/set.h"

enum tensor_role file_name_role(const char *path)
{
    const char *name = path_base(path);
    const char *ending = strrchr(name, '.');
    return name_role(name, ending ? (size_t)(ending - name) : strlen(name));
}

static enum file_role role_by_word(const char *name, size_t length)
{
    static const char *const words[ROLE_COUNT] = {
        [ROLE_SCHEDULER] = "scheduler schedulers sched",
        [ROLE_RNG] = "rng random",
        [ROLE_LOADER] = "dataloader dataset sampler loader",
    };
    if (name_role(name, length) == TENSOR_OPTIMIZER)
        return ROLE_OPTIMIZER;
    enum file_role role = 0;
    while (role < ROLE_COUNT && !(words[role] && words_occur(words[role], name, length)))
        role++;
    return role;
}

/* A report or a plot may be named after the optimizer too, so words count only in the name of a state file. */
static bool may_hold_state(const char *path)
{
    return name_suggests_tensors(path) || pattern_match("*.pkl *.pickle *state*.json", path, NULL);
}

static void find_named_role(const struct set *set, struct member *member)
{
    for (size_t i = 0; i < set->layout_count; i++) {
        /* Weights come last, because their patterns are the widest. */
        for (enum file_role role = ROLE_COUNT; role-- > 0;) {
            if (!pattern_match(set->layouts[i]->roles[role], member->path, NULL))
                continue;
            member->named_role = role;
            member->named_by_table = true;
            return;
        }
    }
    const char *name = path_base(member->path);
    member->named_role = may_hold_state(name) ? role_by_word(name, strlen(name)) : ROLE_NONE;
    /* One file may hold everything, as model_and_optimizer.pt does. */
    if (words_occur("model", name, strlen(name)) && words_occur("and with", name, strlen(name)))
        member->named_role = ROLE_NONE;
}

static json_int_t tensors_of(const json_t *report, const char *role)
{
    return json_integer_value(json_object_get(json_object_get(report, "roles"), role));
}

/* Whether the reader lists all that such a file holds. */
static bool is_listed(const json_t *report)
{
    const char *format = json_member_text(report, "format");
    return format && !json_object_get(report, "limit") &&
           words_include("torch torch_legacy torchscript safetensors gguf dcp_metadata", format, strlen(format));
}

/* Unless its tensors say otherwise, val_preds.pt holds no weights. */
static bool name_allows_weights(const struct member *member)
{
    return member->named_role == ROLE_WEIGHTS ||
           (member->named_role == ROLE_NONE && file_name_role(member->path) != TENSOR_RECORD);
}

static void read_listed_roles(struct member *member, const json_t *report)
{
    const json_t *roles = json_object_get(report, "roles"); /* the first version of reports has none */
    json_int_t weights = tensors_of(report, "weight") + tensors_of(report, "unclear");
    json_int_t others = tensors_of(report, "optimizer") + tensors_of(report, "record");
    bool named_weights = member->named_role == ROLE_WEIGHTS;
    bool may_be_weights = named_weights || member->named_role == ROLE_NONE;
    bool has_model = json_object_get(report, "weights") != NULL;
    member->has_tensors = roles ? weights + others > 0 : json_object_get(report, "tensors") != NULL;
    member->plain_weights = roles ? may_be_weights && tensors_of(report, "weight") > 0
                                  : has_model && (named_weights || strstr(member->path, "model"));
    /* A file with no tensor at all may hold plain values, unless its format or its name is for weights alone. */
    bool only_for_weights = text_equal(json_member_text(report, "format"), "safetensors") ||
                            (named_weights && text_ends(member->path, ".bin"));
    member->hollow = may_be_weights && (json_is_true(json_object_get(roles, "hollow")) ||
                                        (only_for_weights && !json_object_get(report, "tensors")));
    if (member->plain_weights || (has_model && (weights > 0 || !roles) && name_allows_weights(member)))
        member->roles |= 1U << ROLE_WEIGHTS;
    if (tensors_of(report, "optimizer") > 0)
        member->roles |= 1U << ROLE_OPTIMIZER;

    const json_t *keys = json_object_get(report, "keys");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *key = json_array_get(keys, i);
        enum file_role role = role_by_word(json_string_value(key), json_string_length(key));
        if (role != ROLE_NONE && role != ROLE_OPTIMIZER)
            member->roles |= 1U << role;
    }
    if (json_object_get(report, "step"))
        member->roles |= 1U << ROLE_PROGRESS;
}

/* The tensors of this file are not listed, so its name and its format have to speak for them. */
static void presume_roles(const struct set *set, struct member *member, const json_t *report)
{
    const char *name = path_base(member->path);
    const char *format = json_member_text(report, "format");
    const struct promise *promise = promise_of(name);
    bool named_as_model = file_name_role(name) == TENSOR_WEIGHT;
    member->has_tensors =
        member->named_role == ROLE_WEIGHTS || json_object_get(report, "limit") ||
        (promise && promise->of_tensors && !text_equal(name, "training_args.bin")) ||
        (!report && name_suggests_tensors(name) && !text_equal(name, "training_args.bin")) ||
        (format && named_as_model && words_include("pickle zip hdf5 msgpack", format, strlen(format)));
    if (member->has_tensors && name_allows_weights(member))
        member->roles |= 1U << ROLE_WEIGHTS;
    member->unread = member->has_tensors && !set->names_only && (!report || json_object_get(report, "limit"));
}

static enum fault_place fault_place(const json_t *report, const char *flag, const char *place)
{
    if (!json_is_true(json_object_get(report, flag)))
        return FAULT_NOWHERE;
    if (text_equal(json_member_text(report, place), "record"))
        return FAULT_IN_RECORD;
    return text_equal(json_member_text(report, place), "unclear") ? FAULT_IN_UNCLEAR : FAULT_IN_STATE;
}

static bool keeps_promise(const struct member *member, const json_t *report)
{
    const struct promise *promise = promise_of(member->path);
    const char *format = json_member_text(report, "format");
    if (text_ends(member->path, ".index")) /* other programs use the ending too, but not beside TensorFlow's data */
        return member->named_role == ROLE_NONE || text_equal(format, "tf_index");
    if (!promise) /* a report may be written as it is read, but a state file is whole or useless */
        return !text_ends(member->path, ".json") ||
               (member->named_role == ROLE_NONE &&
                !pattern_match("config.json adapter_config.json", member->path, NULL)) ||
               !(json_object_get(report, "blank") || text_equal(json_member_text(report, "suspect_format"), "json"));
    return !promise->formats || member->size == 0 || promise_allows(promise, format) ||
           (promise_allows(promise, "torch") && json_object_get(report, "by_torch"));
}

static void doubt_content(struct set *set, const struct member *member, const json_t *report)
{
    const struct stand_in *stand_in = stand_in_of(report);
    const char *format = json_member_text(report, "format");
    bool is_pointer = stand_in && text_ends(stand_in->what, "pointer") && !text_ends(member->path, ".dvc");
    if (!report && name_suggests_tensors(member->path))
        doubts_add(set->doubts, "unchecked", "%s was stored with check=0", member->path);
    else if (json_member_text(report, "limit"))
        doubts_add(set->doubts, "unchecked", "%s was not checked in full: %s", member->path,
                   json_member_text(report, "limit"));
    else if (json_integer_value(json_object_get(report, "version")) < 2) /* its reader knew fewer formats */
        return;
    else if (stand_in && !format && (is_pointer || may_hold_state(member->path) || text_ends(member->path, ".json")))
        doubts_add(set->doubts, "unrecognised", "%s is %s, not the file itself", member->path, stand_in->what);
    else if (!keeps_promise(member, report) && text_ends(member->path, ".json"))
        doubts_add(set->doubts, "unrecognised", "%s is not valid JSON", member->path);
    else if (!keeps_promise(member, report))
        doubts_add(set->doubts, "unrecognised", "%s is not in the format that its name promises%s%s", member->path,
                   format ? ": it reads as " : "", format ? format : "");
}

void member_read(struct set *set, struct member *member, const json_t *report)
{
    find_named_role(set, member);
    if (member->named_role != ROLE_NONE && member->named_role != ROLE_WEIGHTS)
        member->roles = 1U << member->named_role;
    /* What a shard holds is in its metadata. */
    bool is_shard = text_ends(member->path, ".distcp") && report;
    if (is_listed(report) && !is_shard)
        read_listed_roles(member, report);
    else if (!is_shard)
        presume_roles(set, member, report);
    member->counts = arena_json(set->arena, json_incref(json_object_get(report, "counts")));
    member->nan = fault_place(report, "nan", is_shard ? "" : "nan_in");
    member->infinity = fault_place(report, "inf", is_shard ? "" : "inf_in");
    if (!set->names_only)
        doubt_content(set, member, report);
}
