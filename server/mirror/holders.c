/* Who holds a pin, and who may let go of it. Equal pins are one pin, which lasts until all its holders have gone. */
#include <inttypes.h>

#include "server/mirror/mirror.intern.h"

enum rc holders_add(struct sql *sql, int64_t pin_id, const struct caller *caller, struct err *err)
{
    struct mirror_holder holder = { .name = caller->name,
                                    .projects = caller_projects(sql->arena, caller, SCOPE_WRITE) };
    return db_mirror_holder_put(sql, pin_id, &holder, err);
}

static bool is_anybodys(const struct mirror_holder *holder)
{
    return holder->projects.count == 0;
}

/* A caller that has holds within its own projects lets go of those alone, and so does not undo a wider team's pin. */
static bool has_own_hold(const struct caller *caller, const struct mirror_holders *holders)
{
    for (size_t i = 0; i < holders->count; i++)
        if (!is_anybodys(&holders->items[i]) && caller_covers(caller, SCOPE_WRITE, &holders->items[i].projects))
            return true;
    return false;
}

struct unpinning {
    const struct caller *caller;
    int64_t pin_id;
};

static enum rc unpin_tx(struct sql *sql, void *context, struct err *err)
{
    const struct unpinning *unpinning = context;
    const struct caller *caller = unpinning->caller;
    struct mirror_holders holders;
    if (db_mirror_holders_lock(sql, unpinning->pin_id, &holders, err))
        return err->code;
    bool only_own = has_own_hold(caller, &holders);
    bool is_allowed = false;
    const char *stays = NULL;
    for (size_t i = 0; i < holders.count; i++) {
        const struct mirror_holder *holder = &holders.items[i];
        bool goes =
            is_anybodys(holder) || (only_own ? caller_covers : caller_shares)(caller, SCOPE_WRITE, &holder->projects);
        if (goes && db_mirror_holder_release(sql, holder->id, err))
            return err->code;
        is_allowed |= goes;
        if (!goes && !holder->released)
            stays = holder->name;
    }
    if (!stays)
        return db_mirror_pin_delete(sql, unpinning->pin_id, err);
    if (is_allowed)
        return RC_OK;
    err_set(err, RC_FORBIDDEN, "pin %" PRId64 " is held by '%s', and the token shares no project with its holders",
            unpinning->pin_id, stays);
    return err_hint(err, "Ask a holder to unpin it, or an admin.");
}

enum rc mirror_unpin(struct mirror_call *call, int64_t id, struct err *err)
{
    struct mirror_pin pin;
    enum rc rc = mirror_pin_get(call, id, &pin, err);
    if (rc == RC_NOT_FOUND)
        return RC_OK;
    return rc == RC_OK ? db_transact(&call->sql, unpin_tx, &(struct unpinning){ call->caller, id }, err) : rc;
}
