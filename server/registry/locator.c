#include "server/registry/locator.h"

#include <string.h>

#include "server/registry/runs.h"

enum rc locator_parse(struct arena *arena, const char *text, const char *field, struct locator *out, struct err *err)
{
    char *project = arena_strdup(arena, text);
    char *ref = strchr(project, '@');
    if (ref)
        *ref++ = '\0';
    char *run = strchr(project, '/');
    if (!run || strchr(run + 1, '/')) {
        err_set(err, RC_BAD_REQUEST, "%s is '%.300s', which is not PROJECT/RUN@REF", field, text);
        return err_hint(err, "write it like base/pretrain@best; a REF is a step, latest, best, a tag or an id");
    }
    *run++ = '\0';
    out->name = (struct run_name){ project, run };
    if (run_check_name(out->name, err) || ref_parse(arena, ref ? ref : "latest", &out->ref, err))
        return err_prefix(err, "%s", field);
    return RC_OK;
}

enum rc locator_resolve(struct call *call, const char *text, const char *field, struct resolved *out, struct err *err)
{
    struct locator locator = { 0 };
    struct run run;
    /* Not ref_resolve: its "no checkpoint yet" for an absent run would hide a mistyped name. */
    if (locator_parse(call->sql.arena, text, field, &locator, err) ||
        run_get(call, locator.name, SCOPE_READ, &run, err))
        return err->code;
    /* Clients take RC_NO_CHECKPOINT to mean that the run in the URL may start afresh. */
    if (ref_resolve_in(call, &run, &locator.ref, out, err) == RC_NO_CHECKPOINT)
        err->code = RC_NO_REF;
    return err->code;
}
