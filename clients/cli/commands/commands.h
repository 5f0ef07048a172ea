/* Every command; commands.c puts them in order. */
#pragma once

#include "clients/cli/cli.h"

extern const struct command push_command;
extern const struct command pull_command;
extern const struct command import_command;
extern const struct command watch_command;
extern const struct command ls_command;
extern const struct command du_command;
extern const struct command status_command;
extern const struct command show_command;
extern const struct command lineage_command;
extern const struct command log_command;
extern const struct command metrics_command;
extern const struct command tensors_command;
extern const struct command diff_command;
extern const struct command score_command;
extern const struct command tag_command;
extern const struct command protect_command;
extern const struct command promote_command;
extern const struct command release_command;
extern const struct command rename_command;
extern const struct command rm_command;
extern const struct command restore_command;
extern const struct command purge_command;
extern const struct command keep_command;
extern const struct command prune_command;
extern const struct command slim_command;
extern const struct command unslim_command;
extern const struct command mirror_ls_command;
extern const struct command mirror_pin_command;
extern const struct command mirror_unpin_command;
extern const struct command mirror_rm_command;
extern const struct command token_create_command;
extern const struct command token_ls_command;
extern const struct command token_revoke_command;
extern const struct command webhook_create_command;
extern const struct command webhook_ls_command;
extern const struct command webhook_test_command;
extern const struct command webhook_rm_command;
extern const struct command login_command;
extern const struct command logout_command;
extern const struct command completion_command;
extern const struct command manual_command;
extern const struct command complete_command;
extern const struct command help_command_entry;
