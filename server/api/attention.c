/* The runs that need a person, and dismissing their reasons. */
#include "server/registry/attention.h"
#include "server/api/api.h"
#include "server/api/paging.h"
#include "server/api/routes.h"

static json_t *item_to_json(struct arena *arena, const struct troubled_run *run)
{
    const struct trouble *first = run->reasons.items;
    json_t *reasons = json_array();
    for (const struct trouble *trouble = first; trouble < first + run->reasons.count; trouble++)
        json_array_append_new(reasons, json_pack("{s:s, s:o, s:o}", "code", trouble->code, "message",
                                                 json_from_text(trouble_sentence(arena, trouble)), "at",
                                                 json_from_time(trouble->at_us)));
    return json_pack("{s:s, s:s, s:s, s:o}", "project", first->name.project, "run", first->name.run, "seq",
                     attention_seq(arena, run->reasons), "reasons", reasons);
}

static bool is_past(const struct page *page, const struct troubled_run *run)
{
    return !page->cursor || run->at_us < page_int(page, 0) ||
           (run->at_us == page_int(page, 0) && run->id < page_int(page, 1));
}

static enum rc list_attention(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct run_name where;
    struct page page;
    struct attention attention;
    if (api_query_subject(req, &where, err) || api_page(req, "ti", &page, err) ||
        attention_list(&call, where, &attention, err))
        return err->code;

    size_t first = 0;
    while (first < attention.count && !is_past(&page, &attention.runs[first]))
        first++;
    size_t count = attention.count - first;
    json_t *next = NULL;
    if (page_cut(&page, &count)) {
        const struct troubled_run *last = &attention.runs[first + count - 1];
        next = json_pack("[I, I]", (json_int_t)last->at_us, (json_int_t)last->id);
    }
    json_t *items = json_array();
    for (size_t i = first; i < first + count; i++)
        json_array_append_new(items, item_to_json(req->arena, &attention.runs[i]));
    json_t *body = page_to_json(items, next);
    json_object_set_new(body, "count", json_integer((json_int_t)attention.count));
    return reply_json(req, 200, body);
}

static enum rc post_dismiss(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    const char *seq = NULL;
    const struct field fields[] = { { .name = "seq", .type = FIELD_NAME, .target = &seq, .required = true }, { 0 } };
    struct strings codes;
    if (request_fields(req, fields, err) || attention_dismiss(&call, api_run_name(req), seq, &codes, err))
        return err->code;
    return reply_json(req, 200, json_pack("{s:o}", "dismissed", strings_to_json(&codes)));
}

const struct route api_attention_routes[] = {
    { .method = "GET",
      .path = "/v1/attention",
      .scope = SCOPE_READ,
      .query = "project run " PAGE_QUERY,
      .handle = list_attention,
      .summary = "List the runs that need a person now, newest trouble first",
      .returns = "200:AttentionList" },
    { .method = "POST",
      .path = RUN_PATH "/dismiss",
      .scope = SCOPE_WRITE,
      .body = BODY_BUFFERED,
      .max_body_bytes = 4 * KIB,
      .when_full = true,
      .handle = post_dismiss,
      .summary = "Hide the reasons for which a run was listed as needing a person",
      .takes = "DismissRequest",
      .returns = "200:Dismissed" },
    { 0 },
};
