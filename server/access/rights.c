#include "server/access/rights.h"

#include <string.h>

/* Reads ROLE:GLOB. The role is SCOPE_NOBODY if the text is something else. */
static enum scope split_right(struct arena *arena, const char *text, const char **out_glob)
{
    const char *colon = strchr(text, ':');
    enum scope role = colon ? scope_from_name(arena_strndup(arena, text, (size_t)(colon - text))) : SCOPE_NOBODY;
    *out_glob = colon ? colon + 1 : text;
    return role >= SCOPE_READ ? role : SCOPE_NOBODY;
}

static enum rc parse_rule(struct arena *arena, const char *text, struct group_rule *out, struct err *err)
{
    /* A directory's name for a group, such as cn=ml,ou=groups, holds both signs. */
    const char *equals = strrchr(text, '=');
    const char *globs = "";
    *out = (struct group_rule){ .group = arena_strndup(arena, text, equals ? (size_t)(equals - text) : 0),
                                .role = equals ? split_right(arena, equals + 1, &globs) : SCOPE_NOBODY };
    if (!*out->group || out->role == SCOPE_NOBODY || text_glob("*=*:*", out->group)) {
        err_set(err, RC_BAD_REQUEST, "'%.200s' is not a rule", text);
        return err_hint(err, "Write GROUP=ROLE:GLOBS, as in 'ml-team=write:lab-*,shared', with ';' between two rules. "
                             "The roles are read, eval, write and admin.");
    }
    out->projects = strings_split(arena, globs, ',');
    return project_globs_check(&out->projects, "rule", err);
}

enum rc rights_parse(struct arena *arena, const struct strings *texts, struct group_rules *rules, struct err *err)
{
    rules->items = ARENA_NEW(arena, struct group_rule, texts->count);
    for (rules->count = 0; rules->count < texts->count; rules->count++)
        if (parse_rule(arena, texts->items[rules->count], &rules->items[rules->count], err))
            return err->code;
    return RC_OK;
}

static bool is_member(const struct person *person, const char *group)
{
    return text_equal(group, EVERY_GROUP) || strings_contain(&person->groups, group);
}

void rights_grant(struct arena *arena, const struct group_rules *rules, struct person *person)
{
    person->rights = (struct strings){ 0 };
    for (size_t i = 0; i < rules->count; i++) {
        const struct group_rule *rule = &rules->items[i];
        for (size_t j = 0; is_member(person, rule->group) && j < rule->projects.count; j++) {
            const char *right = arena_printf(arena, "%s:%s", scope_name(rule->role), rule->projects.items[j]);
            if (!strings_contain(&person->rights, right))
                strings_add(arena, &person->rights, right);
        }
    }
    person->gated = false;
    for (size_t i = 0; i < rules->gated.count; i++)
        person->gated |= is_member(person, rules->gated.items[i]);
}

struct caller rights_caller(struct arena *arena, const struct person *person)
{
    struct caller caller = { .name = person->name,
                             .person_id = person->id,
                             .person_endings = person->endings,
                             .role = SCOPE_PUBLIC,
                             .gated = person->gated };
    struct strings by_role[SCOPE_ADMIN + 1] = { 0 };
    for (size_t i = 0; i < person->rights.count; i++) {
        const char *glob = NULL;
        enum scope role = split_right(arena, person->rights.items[i], &glob);
        strings_add(arena, &by_role[role], glob);
        if (role > caller.role)
            caller.role = role;
    }
    for (enum scope role = SCOPE_READ; role < caller.role; role++)
        caller.lesser[role] = by_role[role];
    caller.projects = by_role[caller.role];
    caller.all_projects = strings_contain(&caller.projects, "*");
    return caller;
}
