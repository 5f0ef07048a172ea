#include "server/api/access.h"
#include "server/api/paging.h"
#include "server/api/views.h"

json_t *token_to_json(const struct token *token, const char *secret)
{
    AUTO_FREE char *hub_token = secret ? xasprintf(HUB_TOKEN_PREFIX "%s", access_token_digits(secret)) : NULL;
    return json_pack(
        "{s:s, s:s*, s:s*, s:o, s:s, s:o, s:b, s:o, s:o, s:o, s:b, s:o, s:o, s:o}", "id", token->id, "token", secret,
        "hub_token", hub_token, "name", json_from_text(token->name), "role", scope_name(token->role), "projects",
        strings_to_json(&token->projects), "gated", token->gated, "created_by", json_from_text(token->created_by),
        "created_at", json_from_time(token->created_at_us), "expires_at", json_from_time(token->expires_at_us),
        "expired", token->expired, "last_used_at", json_from_time(token->last_used_at_us), "person",
        person_ref_to_json(token->person_id, token->person_name), "also_reads", strings_to_json(&token->also_reads));
}

static enum rc post_token(struct request *req, struct err *err)
{
    static const char *not_given[1];
    struct token_order order = { .projects.items = not_given, .personal = req->caller.person_id != NULL };
    const struct field fields[] = {
        { .name = "name", .type = FIELD_TEXT, .target = &order.name, .required = true },
        { .name = "role", .type = FIELD_TEXT, .target = &order.role, .required = true },
        { .name = "projects", .type = FIELD_STRINGS, .target = &order.projects },
        { .name = "also_reads", .type = FIELD_STRINGS, .target = &order.also_reads },
        { .name = "gated", .type = FIELD_BOOL, .target = &order.gated },
        { .name = "personal", .type = FIELD_BOOL, .target = &order.personal },
        { .name = "expires_in_s",
          .type = FIELD_INT,
          .target = &order.lifetime_s,
          .min = 1,
          .max = TOKEN_MAX_LIFETIME_S },
        { 0 },
    };
    struct issued_token issued;
    if (request_fields(req, fields, err))
        return err->code;
    order.wherever_allowed = order.projects.items == not_given;
    if (tokens_create(req->context, req->arena, &req->caller, &order, &issued, err))
        return err->code;
    reply_header(req, "Cache-Control", "no-store");
    return reply_json(req, 201, token_to_json(&issued.token, issued.secret));
}

static enum rc get_tokens(struct request *req, struct err *err)
{
    struct page page;
    struct tokens tokens;
    if (api_page(req, "i", &page, err) ||
        tokens_list(req->context, req->arena, &req->caller, page_int(&page, 0), (size_t)page.limit + 1, &tokens, err))
        return err->code;

    bool more = page_cut(&page, &tokens.count);
    json_t *items = json_array();
    for (size_t i = 0; i < tokens.count; i++)
        json_array_append_new(items, token_to_json(&tokens.items[i], NULL));
    json_t *next = more ? json_pack("[I]", (json_int_t)tokens.items[tokens.count - 1].number) : NULL;
    return reply_json(req, 200, page_to_json(items, next));
}

static enum rc delete_token(struct request *req, struct err *err)
{
    if (tokens_revoke(req->context, req->arena, &req->caller, request_param(req, "id"), err))
        return err->code;
    return reply_empty(req, 204);
}

const struct route token_routes[] = {
    { .method = "POST",
      .path = "/v1/tokens",
      .scope = SCOPE_ADMIN,
      .checks_projects = true,
      .for_people = true,
      .body = BODY_BUFFERED,
      .max_body_bytes = 64 * KIB,
      .handle = post_token,
      .summary = "Make a token; its secret is shown only here",
      .takes = "TokenOrder",
      .returns = "201:IssuedToken" },
    { .method = "GET",
      .path = "/v1/tokens",
      .scope = SCOPE_ADMIN,
      .checks_projects = true,
      .for_people = true,
      .query = PAGE_QUERY,
      .handle = get_tokens,
      .summary = "List the tokens that are not revoked",
      .returns = "200:TokenList" },
    { .method = "DELETE",
      .path = "/v1/tokens/{id}",
      .scope = SCOPE_ADMIN,
      .checks_projects = true,
      .for_people = true,
      .handle = delete_token,
      .summary = "Revoke a token, at once and on every server",
      .returns = "204" },
    { 0 },
};
