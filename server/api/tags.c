/* Tags. */
#include "server/registry/tags.h"

#include <string.h>

#include "common/names.h"
#include "server/api/api.h"
#include "server/api/paging.h"
#include "server/api/routes.h"
#include "server/registry/runs.h"
#include "server/registry/tag_history.h"

static enum rc list_tags(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct page page;
    struct run run;
    struct tag *tags = NULL;
    size_t count = 0;
    if (api_page(req, "s", &page, err) || run_get(&call, api_run_name(req), SCOPE_READ, &run, err) ||
        tags_list(&call, &run, &tags, &count, err))
        return err->code;
    for (; count && page.cursor && strcmp(tags->name, page_text(&page, 0)) <= 0; count--)
        tags++;
    json_t *next = page_cut(&page, &count) ? json_pack("[s]", tags[count - 1].name) : NULL;
    json_t *items = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(items, json_pack("{s:s, s:s, s:I}", "tag", tags[i].name, "id", tags[i].id, "step",
                                               (json_int_t)tags[i].step));
    return reply_json(req, 200, page_to_json(items, next));
}

/* If-Match holds the id that the tag must be on, with or without quotes. */
static struct tag_condition read_condition(struct request *req)
{
    const char *expected = request_header(req, "If-Match");
    if (expected && *expected == '"')
        expected = arena_strndup(req->arena, expected + 1, strcspn(expected + 1, "\""));
    return (struct tag_condition){ .is_on = expected,
                                   .is_absent = text_equal(request_header(req, "If-None-Match"), "*") };
}

static enum rc reply_tagged(struct request *req, struct call *call, const struct checkpoint *checkpoint,
                            struct err *err)
{
    reply_header(req, "ETag", "\"%s\"", checkpoint->id);
    return api_reply_checkpoint(req, call, 200, checkpoint, err);
}

static enum rc get_tag(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    const struct ref ref = { .kind = REF_TAG, .text = request_param(req, "tag") };
    struct resolved resolved;
    if (name_check_tag(ref.text, err) || ref_resolve(&call, api_run_name(req), &ref, &resolved, err))
        return err->code;
    return reply_tagged(req, &call, &resolved.checkpoint, err);
}

static enum rc put_tag(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    const char *text = NULL;
    const struct field fields[] = { { .name = "ref", .type = FIELD_NAME, .target = &text, .required = true }, { 0 } };
    struct ref ref;
    struct checkpoint checkpoint;
    if (request_fields(req, fields, err) || ref_parse(req->arena, text, &ref, err) ||
        tag_put(&call, api_run_name(req), request_param(req, "tag"), &ref, read_condition(req), &checkpoint, err))
        return err->code;
    return reply_tagged(req, &call, &checkpoint, err);
}

static enum rc delete_tag(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    if (tag_delete(&call, api_run_name(req), request_param(req, "tag"), read_condition(req), err))
        return err->code;
    return reply_empty(req, 204);
}

static json_t *move_to_json(const struct tag_move *move)
{
    return json_pack("{s:o, s:o, s:s, s:s?, s:o, s:s?, s:o}", "at", json_from_time(move->at_us), "actor",
                     json_from_text(move->actor), "cause", move->cause, "from", move->from_id, "from_step",
                     move->from_id ? json_integer(move->from_step) : json_null(), "to", move->to_id, "to_step",
                     move->to_id ? json_integer(move->to_step) : json_null());
}

static enum rc get_history(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct page page;
    struct tag_history history;
    if (api_page(req, "i", &page, err) || tag_history(&call, api_run_name(req), request_param(req, "tag"),
                                                      page_int(&page, 0), page.limit + 1, &history, err))
        return err->code;
    struct tag_moves moves = history.moves;
    json_t *next =
        page_cut(&page, &moves.count) ? json_pack("[I]", (json_int_t)moves.items[moves.count - 1].number) : NULL;
    json_t *items = json_array();
    for (size_t i = 0; i < moves.count; i++)
        json_array_append_new(items, move_to_json(&moves.items[i]));
    json_t *body = page_to_json(items, next);
    json_object_set_new(body, "on", json_from_text(history.on));
    json_object_set_new(body, "back", json_from_text(history.back));
    return reply_json(req, 200, body);
}

const struct route api_tag_routes[] = {
    { .method = "GET",
      .path = RUN_PATH "/tags",
      .scope = SCOPE_READ,
      .query = PAGE_QUERY,
      .handle = list_tags,
      .summary = "List a run's tags",
      .returns = "200:TagList" },
    { .method = "GET",
      .path = RUN_PATH "/tags/{tag}",
      .scope = SCOPE_READ,
      .handle = get_tag,
      .summary = "Get the checkpoint that a tag is on",
      .returns = "200:Checkpoint" },
    { .method = "GET",
      .path = RUN_PATH "/tags/{tag}/history",
      .scope = SCOPE_READ,
      .query = PAGE_QUERY,
      .handle = get_history,
      .summary = "List who moved a tag, when, and from which id to which",
      .returns = "200:TagHistory" },
    { .method = "PUT",
      .path = RUN_PATH "/tags/{tag}",
      .scope = SCOPE_WRITE,
      .body = BODY_BUFFERED,
      .handle = put_tag,
      .summary = "Set or move a tag",
      .takes = "TagRequest",
      .returns = "200:Checkpoint" },
    { .method = "DELETE",
      .path = RUN_PATH "/tags/{tag}",
      .scope = SCOPE_WRITE,
      .handle = delete_tag,
      .summary = "Remove a tag",
      .returns = "204" },
    { 0 },
};
