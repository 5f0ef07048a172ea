#include "clients/cli/commands/commands.h"
#include "clients/cli/ui/views.h"

static enum rc run_token_create(struct cli *cli, struct err *err)
{
    struct strings projects = cli_values(cli, "project");
    struct strings also_reads = cli_values(cli, "also-reads");
    int64_t expires_ms = -1;
    if (cli_duration(cli, "expires", &expires_ms, err))
        return err->code;
    const char *role = cli_flag(cli, "role") ? cli_value(cli, "role") : "read";
    AUTO_JSON json_t *body = json_pack("{s:o,s:o,s:b,s:o*,s:o*,s:o*}", "name", json_from_text(cli_operand(cli, 0)),
                                       "role", json_from_text(role), "gated", cli_flag(cli, "gated"), "projects",
                                       projects.count ? strings_to_json(&projects) : NULL, "also_reads",
                                       also_reads.count ? strings_to_json(&also_reads) : NULL, "expires_in_s",
                                       expires_ms < 0 ? NULL : json_integer(expires_ms / 1000));
    /* A retry could make a second token that nobody ever sees. */
    const struct api once = { .url = cli->api.url, .token = cli->api.token };
    json_t *token = NULL;
    if (api_call(&once, cli->arena, "POST", "/v1/tokens", body, &token, err))
        return err->code;
    if (cli_print_json(cli, token))
        return RC_OK;
    term_notice("made %s token %s; it is shown only this once", role, show_member(cli->arena, token, "id"));
    term_line(stdout, STYLE_PLAIN, "%s", member_text(token, "token"));
    return RC_OK;
}

static enum rc run_token_ls(struct cli *cli, struct err *err)
{
    json_t *tokens = NULL;
    if (view_fetch_list(cli, "/v1/tokens", &tokens, err))
        return err->code;
    if (!view_wanted(cli, tokens, "there are no tokens"))
        return RC_OK;
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        json_t *token = json_array_get(tokens, i);
        json_object_set(token, "owner", json_object_get(json_object_get(token, "person"), "name"));
    }
    view_members(cli->arena, tokens, "ID,NAME,ROLE,PROJECTS,GATED,CREATED,USED,EXPIRES,ALSO READS,OWNER",
                 "id,name,role,projects,gated,created_at,last_used_at,expires_at,also_reads,owner");
    return RC_OK;
}

static enum rc run_token_revoke(struct cli *cli, struct err *err)
{
    const char *id = cli_operand(cli, 0);
    json_t *reply = NULL;
    if (!*id || *id == '.')
        return cli_misuse(cli, err, "'%s' is not the id of a token", id);
    if (api_call(&cli->api, cli->arena, "DELETE",
                 arena_printf(cli->arena, "/v1/tokens/%s", percent_encode(cli->arena, id, false)), NULL, &reply, err))
        return err->code;
    cli_report(cli, reply, "Revoked token %s", id);
    return RC_OK;
}

const struct command token_create_command = {
    .name = "token create",
    .operands = "NAME",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Make a token and print it (admins)",
    .details = "The token alone goes to standard output. The server keeps only its hash, so it cannot be shown again.",
    .examples = "ckpt token create trainer --role write --project 'tinylm*' --expires 90d",
    .options =
        (const struct option_spec[]){
            { "role", 0, "ROLE", "read (the default), eval, write or admin" },
            { "project", 'p', "GLOB", "Only for the projects that match; may be repeated" },
            { "also-reads", 0, "GLOB", "It may also read the projects that match; may be repeated" },
            { "gated", 0, NULL, "It may read gated and private Hub repos" },
            { "expires", 0, "DURATION", "It ends after this long" },
            { 0 },
        },
    .run = run_token_create,
};

const struct command token_ls_command = {
    .name = "token ls",
    .operands = "",
    .summary = "List the tokens (admins)",
    .details = "OWNER is the person who made the token for themselves after single sign-on.",
    .options = (const struct option_spec[]){ OPTION_LIMIT, { 0 } },
    .run = run_token_ls,
};

const struct command token_revoke_command = {
    .name = "token revoke",
    .operands = "ID",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "End a token at once (admins)",
    .run = run_token_revoke,
};
