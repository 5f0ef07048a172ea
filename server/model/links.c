#include "server/model/links.h"

json_t *link_to_checkpoint(struct arena *arena, const char *relation, const struct checkpoint *checkpoint)
{
    return arena_json(arena, json_pack("{s:s?, s:s, s:s, s:s, s:I, s:o, s:o}", "relation", relation, "project",
                                       checkpoint->project, "run", checkpoint->run, "id", checkpoint->id, "step",
                                       (json_int_t)checkpoint->step, "saved_by", json_from_text(checkpoint->saved_by),
                                       "created_at", json_from_time(checkpoint->created_us)));
}

json_t *link_to_repo(struct arena *arena, const char *repo, const char *revision, const char *commit)
{
    return arena_json(arena, json_pack("{s:s, s:s, s:s, s:s?}", "relation", "parent", "repo", repo, "revision",
                                       revision, "commit", commit));
}

const char *link_locator(struct arena *arena, const json_t *link)
{
    const char *repo = json_member_text(link, "repo");
    const char *commit = json_member_text(link, "commit");
    if (repo)
        return arena_printf(arena, "hub:%s@%s", repo, commit ? commit : json_member_text(link, "revision"));
    return arena_printf(arena, "%s/%s@%s", json_member_text(link, "project"), json_member_text(link, "run"),
                        json_member_text(link, "id"));
}

bool link_is_hidden(const struct caller *viewer, const json_t *link)
{
    const char *project = json_member_text(link, "project");
    return project && !caller_may(viewer, SCOPE_READ, project);
}

json_t *link_hidden(void)
{
    return json_pack("{s:b}", "hidden", true);
}

json_t *link_show(const struct caller *viewer, const json_t *link)
{
    if (!link || link_is_hidden(viewer, link))
        return link ? link_hidden() : json_null();
    return json_pack("{s:O, s:O, s:O, s:O}", "project", json_object_get(link, "project"), "run",
                     json_object_get(link, "run"), "id", json_object_get(link, "id"), "step",
                     json_object_get(link, "step"));
}

json_t *link_show_locator(const struct caller *viewer, const json_t *link)
{
    if (!link || link_is_hidden(viewer, link))
        return link_show(viewer, link);
    AUTO_ARENA struct arena *arena = arena_new();
    return json_string(link_locator(arena, link));
}
