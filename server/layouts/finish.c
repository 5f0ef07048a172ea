/* Holds a checkpoint to what its frameworks write last, and to what they write only while saving. */
#include <string.h>

#include "common/names.h"
#include "server/layouts/promises.h"
#include "server/layouts/set.h"

#define WAIT_HINT                                                                                                      \
    "Wait until the save has finished, and send all of it: `tar c -C DIR .` takes hidden files, while `*` does not. "  \
    "If the job died while saving, resume from the checkpoint before."

/* The first file in the folder that the pattern, with its slots filled in, matches from there. */
static const struct member *find_beside(const struct set *set, const char *pattern, const char *path,
                                        const struct match *with, struct arena *arena)
{
    const char *filled = pattern_fill(arena, pattern, with);
    if (!strchr(pattern, '*'))
        return set_find(set, path, with->folder_length, filled);
    /* Only the files that start with its plain part are tried. */
    const char *start =
        arena_printf(arena, "%.*s%.*s", (int)with->folder_length, path, (int)strcspn(filled, "*"), filled);
    struct member *end;
    for (const struct member *member = set_below(set, start, strlen(start), &end); member < end; member++)
        if (text_glob(strchr(pattern, '*'), member->path + strlen(start)))
            return member;
    return NULL;
}

static bool list_holds(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(json_string_value(json_array_get(list, i)), text))
            return true;
    return false;
}

/* With `key`, a JSON file counts only if that member is set. */
static bool any_beside(const struct set *set, const char *patterns, const char *key, const char *path,
                       const struct match *with, struct arena *arena)
{
    struct strings list = strings_split(arena, patterns, ' ');
    for (size_t i = 0; i < list.count; i++) {
        const struct member *member = find_beside(set, list.items[i], path, with, arena);
        const json_t *document =
            member && key ? json_object_get(json_parse_stored(arena, member->report), "document") : NULL;
        if (member && !json_is_null(json_object_get(document, key)))
            return true;
    }
    return false;
}

static bool rule_applies(const struct set *set, const struct finish_rule *rule, const struct member *member,
                         const struct match *with, struct arena *arena)
{
    const json_t *report = rule->with_key || rule->unless_import ? json_parse_stored(arena, member->report) : NULL;
    return (!rule->with_key || list_holds(json_object_get(report, "keys"), rule->with_key)) &&
           (!rule->unless_import || !list_holds(json_object_get(report, "imports"), rule->unless_import)) &&
           (!rule->and_with || any_beside(set, rule->and_with, NULL, member->path, with, arena));
}

static void note_absence(struct set *set, const struct layout *layout, const struct finish_rule *rule,
                         const struct member *member, const struct match *with)
{
    const char *first = arena_strndup(set->arena, rule->needs, strcspn(rule->needs, " "));
    const char *missing = arena_printf(set->arena, "%.*s%s", (int)with->folder_length, member->path,
                                       pattern_fill(set->arena, first, with));
    if (rule->absence == ABSENCE_PROVES && member->judged)
        set_refuse(set, json_pack("[o]", json_from_text(missing)), WAIT_HINT,
                   "the checkpoint has %s but no %s%s%s, which every finished save has (%s)", member->path, missing,
                   rule->needs_key ? " or " : "", rule->needs_key ? rule->needs_key : "", layout->name);
    else
        set_note_flaw(set, first, "it has %s but no %s", member->path, missing);
}

static void check_rule(struct set *set, const struct layout *layout, const struct finish_rule *rule)
{
    /* Unless the rule has slots to fill, its answer is the same for every file of a folder. */
    bool by_folder = !strchr(rule->needs, '{');
    const char *last_path = NULL;
    size_t last_length = 0;
    for (const struct member *member = set->members; member < set->members + set->count; member++) {
        struct match with;
        if (!pattern_match(rule->with, member->path, &with) ||
            (by_folder && last_path && with.folder_length == last_length &&
             !strncmp(last_path, member->path, last_length)))
            continue;
        last_path = member->path;
        last_length = with.folder_length;
        AUTO_ARENA struct arena *arena = arena_new();
        if (!rule_applies(set, rule, member, &with, arena) ||
            any_beside(set, rule->needs, rule->needs_key, member->path, &with, arena))
            continue;
        note_absence(set, layout, rule, member, &with);
        if (member->judged)
            return;
    }
}

/* The patterns may name the file or any folder that it is in. */
static bool any_name_matches(const char *patterns, const char *path)
{
    AUTO_FREE char *copy = patterns ? xstrdup(path) : NULL;
    for (char *end = copy ? copy + strlen(copy) : NULL; end; end = strrchr(copy, '/')) {
        *end = '\0';
        if (pattern_match(patterns, copy, NULL))
            return true;
    }
    return false;
}

static void check_leftovers(struct set *set, const struct member *member)
{
    for (size_t i = 0; i < set->layout_count; i++) {
        if (member->judged && any_name_matches(set->layouts[i]->unfinished, member->path))
            set_refuse(set, NULL, WAIT_HINT, "the checkpoint has %s, which exists only while a save is unfinished (%s)",
                       member->path, set->layouts[i]->name);
    }
    /* A file alone is whole or not, whatever it is called. */
    if (set->count > 1 && name_is_temporary(path_base(member->path)) &&
        pattern_match("*.pt* *.bin* *.safetensors* *.ckpt* *.distcp* *.metadata* *.json.* *.h5* *.keras* *.npz* *.pkl* "
                      "*model* *optim* .tmp*",
                      member->path, NULL))
        set_note_flaw(set, "temporary", "%s is a temporary file", member->path);
}

void check_finished(struct set *set)
{
    for (size_t i = 0; i < set->count; i++)
        check_leftovers(set, &set->members[i]);
    for (size_t i = 0; i < set->layout_count; i++)
        for (size_t rule = 0; rule < LAYOUT_MAX_RULES && set->layouts[i]->finish[rule].with; rule++)
            check_rule(set, set->layouts[i], &set->layouts[i]->finish[rule]);
}
