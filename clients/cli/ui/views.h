/* How the registry's things are shown. */
#pragma once

#include "clients/cli/cli.h"
#include "clients/cli/ui/table.h"

/* `marks` maps an id to the list of moving refs on it, and may be NULL. */
void view_checkpoints(struct arena *arena, const json_t *checkpoints, const json_t *marks);
/* "shrunk, diverged"; empty if the checkpoint has no doubts. */
const char *view_doubt_codes(struct arena *arena, const json_t *checkpoint);
/* "ok", or what is unusual about the checkpoint: "extra, abandoned". */
const char *view_condition(struct arena *arena, const json_t *checkpoint);
enum style view_activity_style(const char *activity);
/* A row for each doubt, in a table of two columns. */
void view_doubt_fields(struct arena *arena, struct table *table, const json_t *checkpoint);
/* "a, b and 7 more", of a JSON list. */
const char *view_paths(struct arena *arena, const json_t *paths);
/* Rows in a table of two columns, and a line on standard error even with --quiet. Both are for a slim checkpoint or the
 * old id of one, and show nothing for any other. */
void view_slim_fields(struct arena *arena, struct table *table, const json_t *checkpoint);
void tell_of_slimming(struct arena *arena, const json_t *checkpoint);
/* For the reply to a save or a log: a sentence if a newer attempt has superseded the one written to, else NULL. */
const char *view_successor(struct arena *arena, const json_t *reply);
/* A line on standard error for each doubt, even with --quiet. */
void warn_of_doubts(const json_t *checkpoint);
/* A line on standard error for each of a reply's warnings, even with --quiet. */
void show_warnings(const json_t *reply);
/* For the reply to a save: its doubts, and then its warnings. */
void show_doubts(const json_t *checkpoint);
void view_files(struct arena *arena, const json_t *files);
/* Stands for a source, a parent or an ancestor that the server does not name. */
#define VIEW_HIDDEN "hidden: it is in a project that this token may not read"
/* A table with one column for each of `keys`, which are parted by commas like `headings`. Members called `size` are
 * shown as sizes, and those that end in `_at` as times. */
void view_members(struct arena *arena, const json_t *items, const char *headings, const char *keys);
/* With --json prints the items, and with none says so. Returns true if they are still to be shown. */
bool view_wanted(const struct cli *cli, const json_t *items, const char *none);
/* Adds a row to a table of two columns. */
void view_field(struct table *table, const char *name, const char *value);

#define OPTION_LIMIT                                                                                                   \
    {                                                                                                                  \
        "limit", 'n', "N", "Show at most N"                                                                            \
    }
/* A list from the server, cut to --limit. */
MUST_CHECK enum rc view_fetch_list(const struct cli *cli, const char *path, json_t **out, struct err *err);
