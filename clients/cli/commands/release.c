/* `ckpt release`: a checkpoint becomes the next version of a versioned run. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"
#include "common/names.h"

/* All of the request but its source. */
static enum rc start_request(const struct cli *cli, json_t **out, struct err *err)
{
    const char *after = cli_value(cli, "after");
    const char *note = cli_value(cli, "note");
    struct strings tags = cli_values(cli, "tag");
    int64_t version = 0;
    for (size_t i = 0; i < tags.count; i++)
        if (name_check_tag(tags.items[i], err))
            return err->code;
    json_t *body = arena_json(cli->arena, json_pack("{s:o}", "tags", strings_to_json(&tags)));
    if (after && text_is_hex(after, CHECKPOINT_ID_LENGTH))
        json_object_set_new(body, "after", json_string(after));
    else if (after && text_is_digits(after) && parse_i64(after, &version))
        json_object_set_new(body, "after", json_integer(version));
    else if (after)
        return cli_misuse(cli, err, "--after takes a version's number or its whole id, not '%s'", after);
    if (note)
        json_object_set_new(body, "note", json_from_text(note));
    *out = body;
    return RC_OK;
}

/* Converting comes second, so that a run which is new or versioned needs no such request. */
static enum rc send_release(const struct cli *cli, const struct target *to, const json_t *body, json_t **out,
                            unsigned *out_status, struct err *err)
{
    const char *path = arena_printf(cli->arena, "%s/releases%s", to->path, cli_flag(cli, "force") ? "?force=1" : "");
    enum rc rc = api_send(&cli->api, cli->arena, "POST", path, NULL, body, out, out_status, err);
    if (rc != RC_RUN_TRAINS || !cli_flag(cli, "convert"))
        return rc;
    AUTO_JSON json_t *settings = json_pack("{s:b}", "versioned", true);
    if (api_call(&cli->api, cli->arena, "PATCH", to->path, settings, NULL, err))
        return err->code;
    term_notice("%s is now a versioned run", to->name);
    return api_send(&cli->api, cli->arena, "POST", path, NULL, body, out, out_status, err);
}

static enum rc run_release(struct cli *cli, struct err *err)
{
    struct arena *arena = cli->arena;
    struct target from = { 0 };
    struct target to = { 0 };
    json_t *body = NULL;
    json_t *source = NULL;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN | TARGET_REF, &from, err) ||
        target_parse(cli, cli_operand(cli, 1), TARGET_RUN, &to, err) || start_request(cli, &body, err) ||
        target_resolve(cli, &from, &source, err))
        return err->code;
    json_object_set_new(body, "from", json_sprintf("%s@%s", from.name, member_text(source, "id")));
    json_t *version = NULL;
    unsigned status = 0;
    if (send_release(cli, &to, body, &version, &status, err)) {
        if (err->code == RC_UNSOUND_SOURCE)
            return err_hint(err, "choose another checkpoint, or add --force to release this one as it is");
        if (err->code == RC_PRECONDITION_FAILED)
            return err_hint(err, "`ckpt ls %s` lists its versions", to.name);
        return err->code;
    }
    warn_of_doubts(version);
    show_warnings(version);
    const json_t *tags = json_object_get(version, "tags");
    cli_report(cli, version, "%s %s as %s%s%s", status == 201 ? "Released" : "Already released",
               checkpoint_label(arena, source), checkpoint_label(arena, version),
               json_array_size(tags) ? ", tagged " : "", json_array_size(tags) ? show_value(arena, tags) : "");
    return RC_OK;
}

const struct command release_command = {
    .name = "release",
    .operands = "PROJECT/RUN[@REF] PROJECT/RUN",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Make a checkpoint the next version of a versioned run, in any project",
    .details = "Versions are numbered 1, 2, 3 and so on, and the first one makes the run. No bytes move, and a version "
               "outlives its source. If the newest version is from this checkpoint already, no other is made.",
    .examples = "ckpt release tinylm/sft@best zoo/chat --tag prod --note 'Trained on the June data'\n"
                "ckpt release tinylm/sft@best zoo/chat --by mmlu --mode max --after 3",
    .options =
        (const struct option_spec[]){
            { "tag", 't', "TAG", "A tag to move to the version; may be repeated" },
            { "note", 0, "TEXT", "A note to keep with the version" },
            { "after", 0, "VERSION", "Only if this number or id is the newest version; 0 if there must be none" },
            { "force", 'f', NULL, "Even if the checkpoint is unhealthy or in doubt" },
            { "convert", 0, NULL, "If the run was filled by promoting, make it versioned first" },
            OPTION_BY,
            OPTION_MODE,
            { 0 },
        },
    .run = run_release,
};
