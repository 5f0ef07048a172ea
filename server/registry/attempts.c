#include "server/registry/attempts.h"

#include "common/names.h"
#include "server/db/attempts.h"
#include "server/db/lineage.h"
#include "server/registry/runs.h"

/* The attempt of a run whose first write names none. */
#define UNNAMED_ATTEMPT "default"

enum rc attempt_find(struct call *call, const struct run *run, const char *name, struct attempt *out, struct err *err)
{
    *out = (struct attempt){ 0 };
    if (name && name_check_attempt(name, err))
        return err->code;
    return run->id ? db_attempt_find(&call->sql, run->id, name, out, err) : RC_OK;
}

enum rc attempts_list(struct call *call, const struct run *run, struct attempts *out, struct err *err)
{
    return db_attempts_after(&call->sql, run->id, 0, out, err);
}

/* Finds the attempt of a write, and refuses the write if it would have to open one that the run does not take. */
static enum rc find_writer(struct call *call, const struct run *run, const char *name, struct attempt *out,
                           struct err *err)
{
    if (attempt_find(call, run, name, out, err) || run_check_trains(run, err))
        return err->code;
    return out->id ? RC_OK : run_check_present_name(run, err);
}

enum rc attempt_ticket(struct call *call, const struct run *run, const char *name, struct attempt_ticket *out,
                       struct err *err)
{
    struct attempt attempt;
    if (find_writer(call, run, name, &attempt, err))
        return err->code;
    if (attempt.id) {
        *out = (struct attempt_ticket){ .name = attempt.name, .id = attempt.id, .exists = true };
        return RC_OK;
    }
    *out = (struct attempt_ticket){ .name = name ? name : UNNAMED_ATTEMPT };
    return db_attempt_draw_id(&call->sql, &out->id, err);
}

enum rc attempt_redeem(struct call *call, const struct run *run, const struct attempt_ticket *ticket,
                       struct attempt *out, struct err *err)
{
    if (find_writer(call, run, ticket->name, out, err))
        return err->code;
    return out->id ? RC_OK : db_attempt_create(&call->sql, run->id, ticket->id, ticket->name, out, err);
}

enum rc attempt_create(struct call *call, const struct run *run, const char *name, struct attempt *out, struct err *err)
{
    int64_t id = 0;
    if (db_attempt_draw_id(&call->sql, &id, err))
        return err->code;
    return db_attempt_create(&call->sql, run->id, id, name ? name : UNNAMED_ATTEMPT, out, err);
}

enum rc attempt_join(struct call *call, const struct run *run, const char *name, struct attempt *out, struct err *err)
{
    if (find_writer(call, run, name, out, err))
        return err->code;
    return out->id ? RC_OK : attempt_create(call, run, name, out, err);
}

enum rc attempts_starts(struct call *call, struct attempts attempts, struct attempt_start **out, struct err *err)
{
    return db_attempt_starts(&call->sql, attempts, out, err);
}
