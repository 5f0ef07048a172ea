#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/config.h"
#include "clients/cli/ui/term.h"

enum {
    LONGEST_TOKEN = 1024
};

static struct termios terminal_before;

static void restore_echo_and_die(int signal_number)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &terminal_before);
    (void)raise(signal_number);
}

/* The first line of standard input, which a terminal does not echo. */
static const char *read_token(struct arena *arena, const char *url)
{
    bool at_terminal = tcgetattr(STDIN_FILENO, &terminal_before) == 0;
    if (at_terminal) {
        const struct sigaction once = { .sa_handler = restore_echo_and_die, .sa_flags = (int)SA_RESETHAND };
        sigaction(SIGINT, &once, NULL);
        struct termios silent = terminal_before;
        silent.c_lflag = (silent.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
        tcsetattr(STDIN_FILENO, TCSANOW, &silent);
        (void)fprintf(stderr, "Token for %s: ", url);
    }
    char line[LONGEST_TOKEN] = "";
    const char *start = fgets(line, sizeof line, stdin) ? line + strspn(line, " \t") : "";
    if (at_terminal)
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal_before);
    return *start && !strchr("\r\n", *start) ? arena_strndup(arena, start, strcspn(start, " \t\r\n")) : NULL;
}

static enum rc chosen_url(const struct cli *cli, const char **out, struct err *err)
{
    return config_normal_url(cli->arena, cli->operands.count ? cli_operand(cli, 0) : cli->api.url, out, err);
}

static enum rc run_login(struct cli *cli, struct err *err)
{
    struct api api = { .retry_for_ms = cli->api.retry_for_ms };
    if (chosen_url(cli, &api.url, err))
        return err->code;
    api.token = read_token(cli->arena, api.url);
    if (api.token && config_check_token(api.token, err))
        return err->code;
    if (api_get(&api, cli->arena, "/v1/projects?limit=1", NULL, err)) {
        if (err->code == RC_UNAUTHORIZED)
            err_hint(err,
                     "with single sign-on, make a token at %s/ui/tokens. Otherwise an admin makes one with `ckpt token "
                     "create`; the first is in the server's DATA/admin-token",
                     api.url);
        return err->code;
    }
    if (config_remember(cli->arena, api.url, api.token, err))
        return err->code;
    if (config_variable("CKPT_URL") || config_variable("CKPT_TOKEN"))
        term_notice("CKPT_URL and CKPT_TOKEN come before this login while they are set");
    AUTO_JSON json_t *result = json_pack("{s:s}", "url", api.url);
    cli_report(cli, result, "Logged in to %s%s", api.url, api.token ? "" : ", without a token");
    return RC_OK;
}

static enum rc run_logout(struct cli *cli, struct err *err)
{
    const char *url = NULL;
    if (chosen_url(cli, &url, err) || config_forget(cli->arena, url, err))
        return err->code;
    AUTO_JSON json_t *result = json_pack("{s:s}", "url", url);
    cli_report(cli, result, "Logged out of %s", url);
    return RC_OK;
}

const struct command login_command = {
    .name = "login",
    .operands = "[URL]",
    .most_operands = 1,
    .summary = "Choose a server and store its token",
    .details =
        "Reads the token from standard input, tries it, and keeps it in ~/.config/ckpt/config.json with mode 0600. It "
        "is sent to that server alone, and redirects are never followed. For a server that needs no token, give an "
        "empty line.\n"
        "The Python package uses the stored tokens too, but not the stored choice of a server.",
    .examples = "ckpt login https://ckpt.example.org\nckpt login http://127.0.0.1:8470 < data/admin-token",
    .run = run_login,
};

const struct command logout_command = {
    .name = "logout",
    .operands = "[URL]",
    .most_operands = 1,
    .summary = "Forget a server's token",
    .details = "The token itself stays valid until `ckpt token revoke`.",
    .run = run_logout,
};
