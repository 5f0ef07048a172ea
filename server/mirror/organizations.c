/* What the Hub says of an organization. The `kernels` library asks, to learn whether it may run a publisher's code. */
#include "server/mirror/errand.h"

/* The rest can depend on the server's token: a member sees private repos counted, for instance. */
static json_t *public_part(const json_t *overview)
{
    static const char *const members[] = { "name", "fullname", "avatarUrl", "isVerified", "trustedKernelPublisher" };
    json_t *part = json_object();
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (json_object_get(overview, members[i]))
            json_object_set(part, members[i], json_object_get(overview, members[i]));
    return part;
}

static enum rc refresh_organization(struct errand *errand, struct err *err)
{
    const char *name = errand->order.repo;
    struct upstream_request request = {
        .organization = name, .api = true, .tail = "overview", .credentials = TOKEN_FIRST
    };
    struct upstream_reply reply;
    json_t *overview = NULL;
    enum rc rc = errand_ask(errand, &errand->sql, request, &reply, err);
    AUTO_ERR struct err other = { 0 };
    if (rc == RC_NOT_FOUND && db_mirror_organization_delete(&errand->sql, name, &other))
        return err_copy(err, &other);
    if (rc != RC_OK || upstream_json(errand->sql.arena, &reply, &overview, err))
        return err->code;
    if (!json_member_text(overview, "name"))
        return upstream_distrust(err, "answers with something other than an organization");
    return db_mirror_organization_put(&errand->sql, name, arena_json(errand->sql.arena, public_part(overview)), err);
}

enum rc mirror_organization(struct mirror_call *call, const char *name, json_t **out, struct err *err)
{
    int64_t ttl_ms = call->mirror->config.ref_ttl_ms;
    bool fresh = false;
    if (policy_admit_organization(call->mirror, &call->sql, name, err) ||
        db_mirror_organization(&call->sql, name, ttl_ms, out, &fresh, err))
        return err->code;
    if (fresh)
        return RC_OK;
    AUTO_ERR struct err outcome = { 0 };
    struct errand_order order = { refresh_organization, .repo = name };
    enum rc rc = errand_run(call->mirror, &order, *out ? WAIT_BRIEFLY : WAIT_WHILE_IT_MOVES, &outcome);
    if (db_mirror_organization(&call->sql, name, ttl_ms, out, &fresh, err))
        return err->code;
    if (*out)
        return RC_OK;
    return rc == RC_OK ? upstream_no_organization(name, err) : err_copy(err, &outcome);
}
