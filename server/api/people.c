/* Listing the people who have signed in, and ending what one of them holds. */
#include "server/access/people.h"

#include "server/api/access.h"
#include "server/api/paging.h"
#include "server/api/views.h"

json_t *person_ref_to_json(const char *id, const char *name)
{
    return id ? json_pack("{s:s, s:o}", "id", id, "name", json_from_text(name)) : json_null();
}

json_t *rights_to_json(struct arena *arena, const struct caller *caller)
{
    json_t *rights = json_object();
    for (enum scope role = SCOPE_READ; role <= caller->role; role++) {
        struct strings projects = caller_projects(arena, caller, role);
        json_object_set_new(rights, scope_name(role), strings_to_json(&projects));
    }
    return rights;
}

static json_t *person_to_json(struct arena *arena, const struct person *person)
{
    struct caller caller = rights_caller(arena, person);
    return json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:b, s:o, s:I}", "id", person->id, "name",
                     json_from_text(person->name), "issuer", json_from_text(person->issuer), "subject",
                     json_from_text(person->subject), "groups", strings_to_json(&person->groups), "rights",
                     rights_to_json(arena, &caller), "gated", person->gated, "signed_in_at",
                     json_from_time(person->signed_in_at_us), "tokens", (json_int_t)person->live_tokens);
}

static enum rc get_people(struct request *req, struct err *err)
{
    struct page page;
    struct people people;
    if (api_page(req, "s", &page, err))
        return err->code;
    const char *after = page_text(&page, 0);
    if (people_list(req->context, req->arena, after ? after : "", page.limit + 1, &people, err))
        return err->code;

    bool has_more = page_cut(&page, &people.count);
    json_t *items = json_array();
    for (size_t i = 0; i < people.count; i++)
        json_array_append_new(items, person_to_json(req->arena, &people.items[i]));
    json_t *next = has_more ? json_pack("[s]", people.items[people.count - 1].id) : NULL;
    return reply_json(req, 200, page_to_json(items, next));
}

static enum rc delete_tokens(struct request *req, struct err *err)
{
    struct ended ended;
    if (people_end(req->context, req->arena, &req->caller, request_param(req, "id"), &ended, err))
        return err->code;
    return reply_json(
        req, 200, json_pack("{s:I, s:I}", "tokens", (json_int_t)ended.tokens, "sessions", (json_int_t)ended.sessions));
}

const struct route people_routes[] = {
    { .method = "GET",
      .path = "/v1/admin/people",
      .scope = SCOPE_ADMIN,
      .query = PAGE_QUERY,
      .handle = get_people,
      .summary = "List the people who have signed in through the provider",
      .returns = "200:PersonList" },
    { .method = "DELETE",
      .path = "/v1/admin/people/{id}/tokens",
      .scope = SCOPE_ADMIN,
      .handle = delete_tokens,
      .summary = "End all of a person's tokens and sessions",
      .returns = "200:EndedAccess" },
    { 0 },
};
