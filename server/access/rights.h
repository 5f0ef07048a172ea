/* What the groups of a person allow. Pure. */
#pragma once

#include "common/caller.h"
#include "server/db/people.h"

/* As a group, this stands for everybody whom the provider lets in. */
#define EVERY_GROUP "*"

struct group_rule {
    const char *group;
    enum scope role;
    struct strings projects; /* globs */
};

struct group_rules {
    struct group_rule *items;
    size_t count;
    struct strings gated; /* the groups that may read gated repos */
};

/* Each of `texts` is GROUP=ROLE:GLOBS. Sets `items` and `count`. */
MUST_CHECK enum rc rights_parse(struct arena *arena, const struct strings *texts, struct group_rules *rules,
                                struct err *err);
/* Sets the person's `rights` and `gated` from their `groups`. */
void rights_grant(struct arena *arena, const struct group_rules *rules, struct person *person);
/* With no rights, the role is SCOPE_PUBLIC. */
struct caller rights_caller(struct arena *arena, const struct person *person);
