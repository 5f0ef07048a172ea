/* The routes that compare a checkpoint with another. */
#include "server/api/routes.h"

#include "server/api/api.h"
#include "server/api/paging.h"
#include "server/registry/diff.h"

/* A cursor names both checkpoints, so that pages never mix two comparisons when a ref moves between them. */
enum {
    CURSOR_OUR_ID,
    CURSOR_THEIR_ID,
    CURSOR_LAST_NAME,
};

static enum rc resolve_sides(struct request *req, struct call *call, const struct page *page, struct diff_sides *out,
                             struct err *err)
{
    struct locator ours = { .name = api_run_name(req) };
    const char *against = request_query(req, "against");
    if (!against) {
        err_set(err, RC_BAD_REQUEST, "against is missing: it names the checkpoint to compare with");
        return err_hint(err, "add ?against=PROJECT/RUN@REF, such as against=%s/%s@best", ours.name.project,
                        ours.name.run);
    }
    if (api_ref(req, &ours.ref, err))
        return err->code;
    if (page->cursor) {
        ours.ref = (struct ref){ .kind = REF_ID, .text = page_text(page, CURSOR_OUR_ID) };
        against = diff_against_id(req->arena, against, page_text(page, CURSOR_THEIR_ID));
    }
    return diff_resolve(call, &ours, against, out, err);
}

static enum rc get_diff(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct diff_sides sides;
    const struct memory_grant grant = request_memory_grant(req);
    json_t *body = NULL;
    if (resolve_sides(req, &call, &(struct page){ 0 }, &sides, err) ||
        diff_summarise(&call, &sides, &grant, &body, err))
        return err->code;
    return reply_json(req, 200, body);
}

static struct diff_choices read_choices(const struct request *req)
{
    const struct weights_choice ours = api_weights_choice(req);
    struct weights_choice theirs = ours;
    if (request_query(req, "against_file"))
        theirs.files = request_query_all(req, "against_file");
    if (request_query(req, "against_key"))
        theirs.key = request_query(req, "against_key");
    return (struct diff_choices){ ours, theirs };
}

static bool is_wanted(void *req)
{
    return request_is_wanted(req);
}

static enum rc get_tensor_diff(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct page page;
    struct diff_sides sides;
    if (api_page(req, "sss", &page, err) || resolve_sides(req, &call, &page, &sides, err))
        return err->code;

    const struct tensor_diff_page wanted = { page_text(&page, CURSOR_LAST_NAME), (size_t)page.limit, is_wanted, req };
    AUTO_JSON json_t *items = json_array();
    bool more = false;
    if (diff_tensors(&call, &sides, read_choices(req), &wanted, items, &more, err))
        return err->code;
    const char *last_name = json_member_text(json_array_get(items, json_array_size(items) - 1), "name");
    json_t *next = more ? json_pack("[sss]", sides.ours.checkpoint.id, sides.theirs.checkpoint.id, last_name) : NULL;
    return reply_json(req, 200, page_to_json(TAKE(items), next));
}

const struct route api_diff_routes[] = {
    {
        .method = "GET",
        .path = CHECKPOINT_PATH "/diff",
        .scope = SCOPE_READ,
        .query = REF_QUERY " against",
        .handle = get_diff,
        .summary = "List the files, config and metrics that differ from another checkpoint's",
        .returns = "200:Diff",
    },
    {
        .method = "GET",
        .path = CHECKPOINT_PATH "/diff/tensors",
        .scope = SCOPE_READ,
        .query = REF_QUERY " " PAGE_QUERY " " WEIGHTS_QUERY " against against_file+ against_key",
        .handle = get_tensor_diff,
        .summary = "List how far each weight is from another checkpoint's",
        .returns = "200:TensorDiffList",
    },
    { 0 },
};
