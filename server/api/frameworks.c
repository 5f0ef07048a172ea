/* The table of layouts, for people and for the manual. */
#include "server/api/routes.h"
#include "server/http/reply.h"
#include "server/layouts/table.h"

static json_t *patterns_to_json(struct arena *arena, const char *patterns)
{
    struct strings list = strings_split(arena, patterns ? patterns : "", ' ');
    return strings_to_json(&list);
}

static const char *const absences[] = {
    [ABSENCE_DOUBTS] = "doubted", [ABSENCE_PROVES] = "refused", [ABSENCE_IS_FINE] = "accepted"
};

static json_t *layout_to_json(struct arena *arena, const struct layout *layout)
{
    json_t *roles = json_object();
    for (enum file_role role = 0; role < ROLE_COUNT; role++)
        if (layout->roles[role])
            json_object_set_new(roles, file_role_name(role), patterns_to_json(arena, layout->roles[role]));
    json_t *ranks = json_array();
    json_t *finish = json_array();
    for (size_t i = 0; i < LAYOUT_MAX_RULES; i++) {
        const struct rank_rule *rank = &layout->ranks[i];
        const struct finish_rule *rule = &layout->finish[i];
        if (rank->files)
            json_array_append_new(ranks, json_pack("{s:o, s:o, s:s}", "files", patterns_to_json(arena, rank->files),
                                                   "count_keys", patterns_to_json(arena, rank->count_keys), "if_absent",
                                                   absences[rank->absence]));
        if (rule->with)
            json_array_append_new(finish, json_pack("{s:o, s:o, s:s?, s:o, s:s?, s:s}", "with",
                                                    patterns_to_json(arena, rule->with), "and_with",
                                                    patterns_to_json(arena, rule->and_with), "with_key", rule->with_key,
                                                    "needs", patterns_to_json(arena, rule->needs), "needs_key",
                                                    rule->needs_key, "if_absent", absences[rule->absence]));
    }
    return json_pack("{s:s, s:b, s:o, s:s?, s:s?, s:o, s:o, s:o, s:o}", "name", layout->name, "run_in_tests",
                     layout->run_in_tests, "saves", patterns_to_json(arena, layout->saves), "step_in", layout->step_in,
                     "score_in", layout->score_in, "roles", roles, "ranks", ranks, "finish", finish, "unfinished",
                     patterns_to_json(arena, layout->unfinished));
}

static enum rc get_layouts(struct request *req, struct err *err)
{
    (void)err;
    json_t *items = json_array();
    for (size_t i = 0; i < layout_count; i++)
        json_array_append_new(items, layout_to_json(req->arena, &layout_table[i]));
    return reply_json(req, 200, json_pack("{s:o, s:n}", "items", items, "next"));
}

const struct route api_framework_routes[] = {
    { .method = "GET",
      .path = "/v1/layouts",
      .scope = SCOPE_READ,
      .handle = get_layouts,
      .summary = "List the frameworks whose saves the server knows",
      .returns = "200:LayoutList" },
    { 0 },
};
