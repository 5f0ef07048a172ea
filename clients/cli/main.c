#include <signal.h>
#include <stdlib.h>

#include "clients/cli/cli.h"
#include "clients/cli/config.h"
#include "clients/cli/ui/help.h"
#include "clients/cli/ui/term.h"

enum {
    PATIENT_RETRY_MS = 5 * 60 * 1000,
    BRISK_RETRY_MS = 2000,
};

static enum rc choose_server(struct cli *cli, struct err *err)
{
    const char *from_environment = config_variable("CKPT_RETRY_FOR");
    cli->api.retry_for_ms = cli->command->patient ? PATIENT_RETRY_MS : BRISK_RETRY_MS;
    if (from_environment && !parse_duration_ms(from_environment, &cli->api.retry_for_ms))
        return cli_misuse(cli, err, "CKPT_RETRY_FOR takes a duration such as 30s or 10m, not '%s'", from_environment);
    if (cli_duration(cli, "retry-for", &cli->api.retry_for_ms, err))
        return err->code;
    fetch_init();
    return config_choose_server(cli->arena, cli_value(cli, "url"), &cli->api, err);
}

static enum rc run(struct cli *cli, int argc, char **argv, struct err *err)
{
    if (cli_parse(cli, argc, argv, err))
        return err->code;
    term_set_quiet(cli->quiet);
    if (cli_flag(cli, "version")) {
        term_line(stdout, STYLE_PLAIN, "ckpt %s", ckptd_version);
        return RC_OK;
    }
    if (!cli->command) {
        help_overview(cli_operand(cli, 0));
        return cli_flag(cli, "help") ? RC_OK : cli_misuse(cli, err, "no command was given");
    }
    if (cli_flag(cli, "help")) {
        help_command(cli->command);
        return RC_OK;
    }
    if ((!cli->command->offline && choose_server(cli, err)) || cli->command->run(cli, err))
        return err->code;
    return fflush(stdout) || ferror(stdout) ? err_errno(err, "write to standard output") : RC_OK;
}

static void report_failure(const struct cli *cli, const struct err *err)
{
    (void)fflush(stdout);
    if (cli->json) {
        AUTO_JSON json_t *error = json_pack("{s:{s:s,s:o,s:o}}", "error", "code", rc_name(err->code), "message",
                                            json_from_text(err->message), "hint", json_from_text(err->hint));
        json_object_update_missing(json_object_get(error, "error"), err->detail);
        (void)fprintf(stderr, "%s\n", json_text(cli->arena, error));
        return;
    }
    term_line(stderr, STYLE_BAD, "error: %s", err->message);
    if (err->hint[0])
        term_line(stderr, STYLE_NOTICE, "hint: %s", err->hint);
    /* Where ours, in terms of ckpt, took the place of the server's, which speaks of the API. */
    const char *from_server = member_text(err->detail, "hint");
    if (*from_server && !text_equal(from_server, err->hint))
        term_line(stderr, STYLE_DIM, "server's hint: %s", from_server);
}

int main(int argc, char **argv)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct cli cli = { .arena = arena };
    (void)signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an ordinary write error */
    enum rc rc = run(&cli, argc, argv, &err);
    if (rc != RC_OK)
        report_failure(&cli, &err);
    for (size_t i = 0; i < cli.last_lines.count; i++)
        term_line(stderr, STYLE_NOTICE, "%s", cli.last_lines.items[i]);
    return exit_status_of(rc);
}
