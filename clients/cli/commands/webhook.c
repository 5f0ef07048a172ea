#include <stdlib.h>
#include <string.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/ui/views.h"

enum {
    URL_LINE_BYTES = 4096
};

/* The values of an option that may repeat or hold commas; NULL if it was not given. */
static json_t *list_option(const struct cli *cli, const char *name)
{
    struct strings given = cli_values(cli, name);
    struct strings values = strings_split(cli->arena, strings_join(cli->arena, &given, ","), ',');
    return given.count ? strings_to_json(&values) : NULL;
}

static enum rc read_url(struct cli *cli, const char **out, struct err *err)
{
    *out = cli_operand(cli, 0);
    if (!text_equal(*out, "-"))
        return RC_OK;
    char line[URL_LINE_BYTES];
    if (!fgets(line, sizeof line, stdin))
        return cli_misuse(cli, err, "standard input holds no URL");
    *out = arena_strndup(cli->arena, line, strcspn(line, "\r\n"));
    return RC_OK;
}

static enum rc run_webhook_create(struct cli *cli, struct err *err)
{
    const char *url = NULL;
    if (read_url(cli, &url, err))
        return err->code;
    AUTO_JSON json_t *body =
        json_pack("{s:o,s:o*,s:o*,s:o}", "url", json_from_text(url), "projects", list_option(cli, "project"), "actions",
                  list_option(cli, "action"), "format", json_from_text(cli_value(cli, "format")));
    /* A retry could make a second webhook whose secret nobody ever sees. */
    const struct api once = { .url = cli->api.url, .token = cli->api.token };
    json_t *webhook = NULL;
    if (api_call(&once, cli->arena, "POST", "/v1/webhooks", body, &webhook, err))
        return err->code;
    if (cli_print_json(cli, webhook))
        return RC_OK;
    term_notice("made webhook %s, for the actions %s in the projects %s; its secret is shown only this once",
                member_text(webhook, "id"), show_member(cli->arena, webhook, "actions"),
                show_member(cli->arena, webhook, "projects"));
    term_line(stdout, STYLE_PLAIN, "%s", member_text(webhook, "secret"));
    return RC_OK;
}

static enum rc webhook_path(const struct cli *cli, const char *rest, const char **out, struct err *err)
{
    const char *id = cli_operand(cli, 0);
    /* A URL that was given by mistake is not repeated, here or in the server's log. */
    if (!*id || !text_is_hex(id, strlen(id)))
        return cli_misuse(cli, err, "that is not the id of a webhook; `ckpt webhook ls` shows them");
    *out = arena_printf(cli->arena, "/v1/webhooks/%s%s", id, rest);
    return RC_OK;
}

static enum rc list_deliveries(struct cli *cli, struct err *err)
{
    const char *path = NULL;
    json_t *deliveries = NULL;
    if (webhook_path(cli, "/deliveries", &path, err) || view_fetch_list(cli, path, &deliveries, err))
        return err->code;
    if (view_wanted(cli, deliveries, "it has no deliveries"))
        view_members(cli->arena, deliveries, "WHEN,WHAT,STATE,>TRIES,NEXT TRY,ERROR",
                     "created_at,action,state,tries,next_try_at,error");
    return RC_OK;
}

static enum rc run_webhook_ls(struct cli *cli, struct err *err)
{
    if (cli_operand(cli, 0))
        return list_deliveries(cli, err);
    json_t *webhooks = NULL;
    if (view_fetch_list(cli, "/v1/webhooks", &webhooks, err))
        return err->code;
    if (view_wanted(cli, webhooks, "there are no webhooks"))
        view_members(cli->arena, webhooks, "ID,HOST,FORMAT,PROJECTS,ACTIONS,BY,CREATED,DISABLED",
                     "id,host,format,projects,actions,created_by,created_at,disabled");
    return RC_OK;
}

static enum rc run_webhook_test(struct cli *cli, struct err *err)
{
    const char *path = NULL;
    json_t *delivery = NULL;
    if (webhook_path(cli, "/test", &path, err) || api_call(&cli->api, cli->arena, "POST", path, NULL, &delivery, err))
        return err->code;
    if (text_equal(member_text(delivery, "state"), "delivered")) {
        cli_report(cli, delivery, "The receiver took the test message, and answered %s",
                   show_member(cli->arena, delivery, "status"));
        return RC_OK;
    }
    err_set(err, RC_INTERNAL, "the test message did not arrive: %s", member_text(delivery, "error"));
    err_detail(err, "delivery", json_incref(delivery));
    return err_hint(err, "check the receiver; to change the URL, remove the webhook and create it again");
}

static enum rc run_webhook_rm(struct cli *cli, struct err *err)
{
    const char *path = NULL;
    json_t *reply = NULL;
    if (webhook_path(cli, "", &path, err) || api_call(&cli->api, cli->arena, "DELETE", path, NULL, &reply, err))
        return err->code;
    cli_report(cli, reply, "Removed webhook %s", cli_operand(cli, 0));
    return RC_OK;
}

const struct command webhook_create_command = {
    .name = "webhook create",
    .operands = "URL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Have events sent to a URL, and print the secret that signs them (admins)",
    .details = "The URL's host must be among the server's --webhook-hosts. Give - to read the URL from standard input, "
               "which keeps it out of the shell's history. The secret alone goes to standard output.\n"
               "The webhook works for as long as the token that made it.",
    .examples = "ckpt webhook create - --format slack --project tinylm <slack-url.txt\n"
                "ckpt webhook create https://ci.example.com/ckptd --action new_best,tagged",
    .options =
        (const struct option_spec[]){
            { "format", 0, "json|slack", "The event as JSON (the default), or a message for Slack" },
            { "project", 'p', "GLOB", "Only for the projects that match; may be repeated" },
            { "action", 0, "ACTION", "An action, `alerts` (Slack's default) or `*` (JSON's); may be repeated" },
            { 0 },
        },
    .run = run_webhook_create,
};

const struct command webhook_ls_command = {
    .name = "webhook ls",
    .operands = "[ID]",
    .most_operands = 1,
    .summary = "List the webhooks, or the deliveries of one (admins)",
    .options = (const struct option_spec[]){ OPTION_LIMIT, { 0 } },
    .run = run_webhook_ls,
};

const struct command webhook_test_command = {
    .name = "webhook test",
    .operands = "ID",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Send a test message, and fail unless it arrives (admins)",
    .run = run_webhook_test,
};

const struct command webhook_rm_command = {
    .name = "webhook rm",
    .operands = "ID",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Remove a webhook, with the deliveries that wait (admins)",
    .run = run_webhook_rm,
};
