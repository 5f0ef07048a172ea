#include "clients/cli/target.h"

#include <string.h>

#include "clients/cli/ui/term.h"
#include "common/names.h"

enum {
    SHORT_ID_LENGTH = 7
};

static char *split_off(char *text, char separator)
{
    char *found = strchr(text, separator);
    if (!found)
        return NULL;
    *found = '\0';
    return found + 1;
}

enum rc target_parse(const struct cli *cli, const char *text, unsigned forms, struct target *out, struct err *err)
{
    char *project = arena_strdup(cli->arena, text);
    const char *ref = split_off(project, '@');
    const char *name = arena_strdup(cli->arena, project);
    const char *run = split_off(project, '/');
    *out = (struct target){ .project = project, .run = run, .ref = ref, .name = name };
    if (!run && (ref || !(forms & TARGET_PROJECT)))
        return cli_misuse(cli, err, "'%s' names no run: write PROJECT/RUN", text);
    if (ref && !(forms & TARGET_REF))
        return cli_misuse(cli, err, "this command takes a run, not a checkpoint: leave out @%s", ref);
    if ((ref && (!*ref || *ref == '.')) || (run && !ref && !(forms & TARGET_RUN)))
        return cli_misuse(cli, err, "'%s' names no checkpoint: add @ and a step, a tag or an id", text);
    if (name_check_project(project, err) || (run && name_check_run(run, err)))
        return err->code;
    out->path = arena_printf(cli->arena, "/v1/%s/%s", run ? "runs" : "projects", name);
    return RC_OK;
}

enum rc target_set_run(struct arena *arena, struct target *target, const char *run, struct err *err)
{
    if (name_check_run(run, err))
        return err->code;
    target->run = arena_strdup(arena, run);
    target->name = arena_printf(arena, "%s/%s", target->project, run);
    target->path = arena_printf(arena, "/v1/runs/%s", target->name);
    return RC_OK;
}

const char *target_checkpoint_path(struct arena *arena, const struct target *target, const char *ref, const char *rest)
{
    return arena_printf(arena, "%s/checkpoints/%s%s", target->path, percent_encode(arena, ref, false), rest);
}

/* Tables show the start of an id, which the server does not take. NULL unless exactly one id starts so. */
static const char *whole_id(const struct cli *cli, const struct target *target)
{
    static const char *const keys[] = { "id", "slimmed_from" };
    size_t length = strlen(target->ref);
    AUTO_ERR struct err err = { 0 };
    json_t *checkpoints = NULL;
    if (length < SHORT_ID_LENGTH || length >= CHECKPOINT_ID_LENGTH || !text_is_hex(target->ref, length) ||
        api_list(&cli->api, cli->arena, arena_printf(cli->arena, "%s/checkpoints?state=all", target->path), 0,
                 &checkpoints, &err))
        return NULL;
    const char *found = NULL;
    for (size_t i = 0; i < json_array_size(checkpoints); i++) {
        for (size_t j = 0; j < COUNT_OF(keys); j++) {
            const char *id = member_text(json_array_get(checkpoints, i), keys[j]);
            if (!text_starts(id, target->ref))
                continue;
            if (found && !text_equal(found, id))
                return NULL;
            found = id;
        }
    }
    return found;
}

enum rc target_call(const struct cli *cli, const struct target *target, const char *method, const char *rest,
                    const json_t *body, json_t **out, struct err *err)
{
    struct arena *arena = cli->arena;
    if (!target->ref)
        return api_call(&cli->api, arena, method, arena_printf(arena, "%s%s", target->path, rest), body, out, err);
    enum rc rc =
        api_call(&cli->api, arena, method, target_checkpoint_path(arena, target, target->ref, rest), body, out, err);
    const char *id = rc == RC_NO_REF ? whole_id(cli, target) : NULL;
    if (id)
        return api_call(&cli->api, arena, method, target_checkpoint_path(arena, target, id, rest), body, out, err);
    if (rc == RC_NO_REF || rc == RC_AMBIGUOUS)
        return err_hint(err, "`ckpt ls %s` lists its checkpoints with their ids, and --trash those in the trash",
                        target->name);
    if (rc == RC_NO_BEST)
        return err_hint(err, "name the metric with --by METRIC, or for good with `ckpt keep %s --by METRIC`",
                        target->name);
    if (rc == RC_NO_CHECKPOINT)
        return err_hint(err, "save one with `ckpt push PATH %s --step N`", target->name);
    return rc;
}

enum rc target_resolve(const struct cli *cli, const struct target *target, json_t **out, struct err *err)
{
    struct target named = *target;
    named.ref = target->ref ? target->ref : "latest";
    if ((cli_flag(cli, "by") || cli_flag(cli, "mode")) && !text_equal(target->ref, "best"))
        return cli_misuse(cli, err, "--by and --mode go with %s@best", target->name);
    const char *query = api_query(cli->arena, "", "metric", cli_value(cli, "by"));
    if (target_call(cli, &named, "GET", api_query(cli->arena, query, "mode", cli_value(cli, "mode")), NULL, out, err))
        return err->code;
    if (!text_is_hex(member_text(*out, "id"), CHECKPOINT_ID_LENGTH) || !json_is_array(json_object_get(*out, "files")))
        return err_set(err, RC_INTERNAL, "%s did not answer with a checkpoint", cli->api.url);

    size_t index = 0;
    const json_t *skipped = NULL;
    json_array_foreach (json_object_get(*out, "skipped"), index, skipped)
        term_notice("passed over step %lld, whose health is %s", (long long)member_int(skipped, "step"),
                    member_text(skipped, "health"));
    return RC_OK;
}

const char *checkpoint_label(struct arena *arena, const json_t *checkpoint)
{
    return arena_printf(arena, "%s/%s@%lld (%.8s)", member_text(checkpoint, "project"), member_text(checkpoint, "run"),
                        (long long)member_int(checkpoint, "step"), member_text(checkpoint, "id"));
}
