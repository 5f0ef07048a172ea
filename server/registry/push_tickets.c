#include "server/registry/push_tickets.h"

#include <string.h>

#include "server/access/access.h"
#include "server/db/pushes.h"
#include "server/registry/pushes.h"
#include "server/registry/runs.h"

enum rc ticket_issue(struct call *call, struct run_name name, const char **out_secret, struct err *err)
{
    struct digest digest;
    struct run run;
    if (repo_find(call, name, &run, err))
        return err->code;
    if (!run.id)
        return run_absent(name, err);
    *out_secret = access_new_secret(call->sql.arena, "", &digest);
    return db_push_ticket_add(&call->sql, &digest, run.id, call->caller->token_id, TICKET_LIFETIME_S, err);
}

enum rc ticket_redeem(struct sql *sql, const char *secret, struct push_ticket *out, struct caller *caller,
                      struct err *err)
{
    const struct digest digest = digest_of(secret, strlen(secret));
    if (db_push_ticket_find(sql, &digest, out, err))
        return err->code;
    if (!out->run_id) {
        err_set(err, RC_UNAUTHORIZED, "the ticket of this upload is unknown, or has expired");
        return err_hint(err, "Push again.");
    }
    if (out->token_id && access_by_token_id(sql, out->token_id, caller, err))
        return err->code;
    return caller_require(caller, SCOPE_WRITE, out->name.project, err);
}

enum rc ticket_note_work(struct call *call, const struct push_ticket *ticket, struct err *err)
{
    return db_pushes_touch(&call->sql, ticket->run_id, push_pusher(call->caller), err);
}
