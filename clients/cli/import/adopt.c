#include "clients/cli/import/adopt.h"

#include "clients/cli/ui/term.h"

/* The job itself may have set it since we last looked, and a run that does not exist yet may inherit it. */
static enum rc set_if_unset(const struct uploader *uploader, const char *name, json_t *value, bool *out_set,
                            struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const char *path = uploader->target->path;
    json_t *run = NULL;
    if (api_get(uploader->api, arena, path, &run, err) &&
        (rc_status(err->code) != 404 ||
         api_call(uploader->api, arena, "PATCH", path, arena_json(arena, json_object()), &run, err)))
        return err->code;
    *out_set = !json_object_size(json_object_get(run, name));
    json_t *body = arena_json(arena, json_pack("{s:O}", name, value));
    return *out_set ? api_call(uploader->api, arena, "PATCH", path, body, NULL, err) : RC_OK;
}

enum rc adopt_config(struct ledger *ledger, const struct uploader *uploader, json_t *config, struct err *err)
{
    bool set = false;
    if (ledger->has_config || !json_object_size(config))
        return RC_OK;
    if (set_if_unset(uploader, "config", config, &set, err))
        return err->code;
    ledger->has_config = true;
    return RC_OK;
}

enum rc adopt_best(struct ledger *ledger, const struct uploader *uploader, const json_t *best, json_t **out_adopted,
                   struct err *err)
{
    const char *metric = json_member_text(best, "metric");
    const char *mode = json_member_text(best, "mode");
    if (ledger->has_best || !metric || !mode)
        return RC_OK;
    json_t *rule = arena_json(ledger->arena, json_pack("{s:s, s:s}", "metric", metric, "mode", mode));
    bool set = false;
    enum rc rc = set_if_unset(uploader, "best", rule, &set, err);
    if (rc != RC_OK && rc_status(rc) != 400)
        return rc;
    ledger->has_best = true;
    if (rc != RC_OK) {
        term_line(stderr, STYLE_NOTICE, "the job chose its best by %s, which the run cannot: %s", metric, err->message);
    } else if (set) {
        term_notice("`best` of %s now goes by the %s %s, as the job's did", uploader->target->name,
                    text_equal(mode, "max") ? "highest" : "lowest", metric);
        *out_adopted = rule;
    }
    return RC_OK;
}
