#include "server/registry/lineage.h"

#include "server/db/lineage.h"
#include "server/registry/checkpoints.h"
#include "server/registry/projects.h"

enum {
    MOST_ANCESTORS = 1000
};

static enum rc look_up(struct call *call, const json_t *link, struct descendant *out, struct err *err)
{
    const struct permit *permit = NULL;
    if (project_permit(call, json_member_text(link, "project"), SCOPE_READ, &permit, err))
        return err->code;
    return db_descendant(&call->sql, permit, json_member_text(link, "id"), out, err);
}

static json_t *as_list(struct arena *arena, struct ancestry ancestry)
{
    json_t *links = arena_json(arena, json_array());
    if (ancestry.link)
        json_array_append(links, ancestry.link);
    for (size_t i = 0; i < json_array_size(ancestry.further) && json_array_size(links) < MOST_ANCESTORS - 1; i++)
        json_array_append(links, json_array_get(ancestry.further, i));
    return links;
}

enum rc lineage_copy(struct call *call, const char *relation, const struct checkpoint *checkpoint, struct ancestry *out,
                     struct err *err)
{
    struct descendant now;
    *out = (struct ancestry){ .link = link_to_checkpoint(call->sql.arena, relation, checkpoint) };
    if (look_up(call, out->link, &now, err))
        return err->code;
    if (!now.run)
        return checkpoint_refuse_removed(err);
    out->further = now.ancestry.link ? as_list(call->sql.arena, now.ancestry) : NULL;
    return RC_OK;
}

enum rc lineage_origin(struct call *call, const struct checkpoint *source, struct origin *out, struct err *err)
{
    out->checkpoint = source;
    return lineage_copy(call, "source", source, &out->ancestry, err);
}

/* The copied links serve only once an ancestor is gone. While it exists, its run may be renamed or get a parent. */
enum rc lineage_list(struct call *call, const struct checkpoint *checkpoint, json_t **out, struct err *err)
{
    struct arena *arena = call->sql.arena;
    json_t *seen = arena_json(arena, json_object());
    json_t *links = as_list(arena, (struct ancestry){ .link = link_to_checkpoint(arena, NULL, checkpoint) });
    *out = arena_json(arena, json_array());
    for (size_t next = 0; next < json_array_size(links) && json_array_size(*out) <= MOST_ANCESTORS;) {
        json_t *link = json_array_get(links, next++);
        const char *id = json_member_text(link, "id");
        struct descendant now = { 0 };
        if (link_is_hidden(call->caller, link)) {
            json_array_append_new(*out, link_hidden());
            break;
        }
        if (id && json_object_get(seen, id)) /* two runs can be made each other's parent */
            break;
        if (id && look_up(call, link, &now, err))
            return err->code;
        if (id) {
            json_object_set_new(seen, id, json_true());
            json_object_set_new(link, "state", json_string(now.run ? now.state : "gone"));
        }
        if (now.run) {
            json_object_set_new(link, "run", json_string(now.run));
            links = as_list(arena, now.ancestry);
            next = 0;
        }
        json_object_set_new(link, "locator", json_string(link_locator(arena, link)));
        json_array_append(*out, link);
    }
    return RC_OK;
}
