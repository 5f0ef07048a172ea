/* Lists a save folder for the server, which knows the frameworks, and brings back its survey.
 *
 * The server says which folders to list and which files to read the start of. A scout remembers those, so that a later
 * look takes one request, and none if no name has changed. Only the main thread uses it. */
#pragma once

#include "clients/cli/api.h"

/* What stands in a listed name for each byte that is not UTF-8. Such a name leads to no file. */
#define LOST_LETTER "\xef\xbf\xbd"

struct scout {
    const struct api *api;
    const char *folder;
    int64_t ranks;
    json_t *ways;     /* from each folder's path to whether it is only searched */
    json_t *reads;    /* from each file's path to the number of lines */
    json_t *question; /* as last answered */
    json_t *answer;
};

/* The arena frees what the scout comes to hold. It must not be moved afterwards. */
void scout_start(struct scout *scout, struct arena *arena, const struct api *api, const char *folder, int64_t ranks);
/* Lists the folder anew, and sets `answer`. RC_NOT_FOUND if the folder is absent. */
MUST_CHECK enum rc scout_look(struct scout *scout, json_t *earlier, struct err *err);
/* The same for the listing that it has, when only `earlier` may have changed. */
MUST_CHECK enum rc scout_ask_again(struct scout *scout, json_t *earlier, struct err *err);

/* The names in a folder at the last look, with a slash after those of folders. NULL if it could not be listed. */
const json_t *scout_names(const struct scout *scout, const char *path);
/* Where a path of the survey is on this host. */
const char *scout_place(const struct scout *scout, struct arena *arena, const char *path);
