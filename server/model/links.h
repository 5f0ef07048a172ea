/* Links: how a checkpoint or a run remembers an ancestor. A link is a JSON object and a copy, so it outlives what it
 * names. Migration 0018 lists its members. */
#pragma once

#include "common/caller.h"
#include "server/model/registry.h"

/* A link and those that come after it, nearest first. Both are NULL if there is no ancestor. */
struct ancestry {
    json_t *link;
    json_t *further;
};

/* `relation` is "source" or "parent", or NULL for the start of a lineage. The arena owns the result. */
json_t *link_to_checkpoint(struct arena *arena, const char *relation, const struct checkpoint *checkpoint);
/* `commit` is NULL if it is not known. */
json_t *link_to_repo(struct arena *arena, const char *repo, const char *revision, const char *commit);
/* "PROJECT/RUN@ID" or "hub:OWNER/NAME@COMMIT". */
const char *link_locator(struct arena *arena, const json_t *link);

/* Whether it names a project that the viewer may not read. Show links only through the calls below, which heed that.
 * They give JSON null for NULL, and the caller owns the result. */
bool link_is_hidden(const struct caller *viewer, const json_t *link);
json_t *link_hidden(void);
/* As {project, run, id, step}. */
json_t *link_show(const struct caller *viewer, const json_t *link);
/* As its locator. */
json_t *link_show_locator(const struct caller *viewer, const json_t *link);
