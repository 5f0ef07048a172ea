/* The command table, and what all commands share: options, environment and exit statuses. */
#include "clients/cli/commands/commands.h"

/* clang-format off */
const struct command *const commands[] = {
    &push_command,
    &pull_command,
    &import_command,
    &watch_command,
    &ls_command,
    &du_command,
    &status_command,
    &show_command,
    &lineage_command,
    &log_command,
    &metrics_command,
    &tensors_command,
    &diff_command,
    &score_command,
    &tag_command,
    &protect_command,
    &promote_command,
    &release_command,
    &rename_command,
    &rm_command,
    &restore_command,
    &purge_command,
    &keep_command,
    &prune_command,
    &slim_command,
    &unslim_command,
    &mirror_ls_command,
    &mirror_pin_command,
    &mirror_unpin_command,
    &mirror_rm_command,
    &token_create_command,
    &token_ls_command,
    &token_revoke_command,
    &webhook_create_command,
    &webhook_ls_command,
    &webhook_test_command,
    &webhook_rm_command,
    &login_command,
    &logout_command,
    &completion_command,
    &help_command_entry,
    &manual_command,
    &complete_command,
    NULL,
};
/* clang-format on */

const struct option_spec global_options[] = {
    { "url", 0, "URL", "The server, in place of CKPT_URL or the last login" },
    { "json", 0, NULL, "Print JSON; an error is then one JSON line on standard error" },
    { "quiet", 'q', NULL, "Print no progress, notices or confirmations" },
    { "retry-for", 0, "DURATION", "How long to wait for a server that is away (5m for transfers, else 2s)" },
    { "help", 'h', NULL, "Show help" },
    { "version", 0, NULL, "Show the version" },
    { 0 },
};

const struct described environment_variables[] = {
    { "CKPT_URL", "The server. Otherwise that of the last login, or http://127.0.0.1:8470" },
    { "CKPT_TOKEN", "The token, in place of a stored one. Not sent if --url names another server than CKPT_URL" },
    { "CKPT_RETRY_FOR", "The default of --retry-for" },
    { "XDG_CONFIG_HOME", "Logins are kept in ckpt/config.json below it, or below ~/.config" },
    { "CURL_CA_BUNDLE", "The certificate of a private authority. SSL_CERT_FILE does the same" },
    { "NO_COLOR", "If set, a terminal gets no colour" },
    { 0 },
};

const struct described exit_statuses[] = {
    { "0", "Success" },
    { "1", "A failure not listed here, such as a full disk" },
    { "2", "A mistake in the command line" },
    { "3", "Nothing saved yet: the run has no checkpoint. No other failure has this status" },
    { "4", "No such project, run, ref or file, or a file that slimming has dropped" },
    { "5", "No token, or one that may not do this" },
    { "6", "A conflict with what is there, such as other files at that step" },
    { "7", "Bad content: a torn file, a missing shard, a wrong digest" },
    { "8", "The server stayed out of reach" },
    { 0 },
};

int exit_status_of(enum rc code)
{
    static const struct {
        unsigned http;
        int status;
    } by_kind[] = { { 400, 2 }, { 404, 4 }, { 410, 4 }, { 401, 5 }, { 403, 5 },
                    { 409, 6 }, { 412, 6 }, { 422, 7 }, { 503, 8 } };
    if (code == RC_OK)
        return 0;
    if (code == RC_NO_CHECKPOINT)
        return 3;
    if (code == RC_IO) /* ours: api.c renames the server's */
        return 1;
    for (size_t i = 0; i < COUNT_OF(by_kind); i++)
        if (by_kind[i].http == rc_status(code))
            return by_kind[i].status;
    return 1;
}
