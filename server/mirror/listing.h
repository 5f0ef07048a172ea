/* Reading what the Hub's API answers. Anything that a client could be harmed by is refused with RC_UPSTREAM. */
#pragma once

#include "server/db/mirror.h"

/* Adds the files of one page of a tree, copied into the arena. RC_GATED if their hashes are masked. */
MUST_CHECK enum rc listing_add_page(struct arena *arena, const json_t *page, struct mirror_entries *entries,
                                    struct err *err);
/* Checks a repo's info, cuts its siblings down to their names, and drops what would lead a client to Xet. */
MUST_CHECK enum rc listing_clean_info(json_t *info, struct err *err);
/* A SHA-256 or a git SHA-1, in lower case. */
bool listing_is_etag(const char *text);
/* How well a file's anonymous answer shows that its repo is public; see mirror_repos.probe_weight. */
int64_t listing_probe_weight(const char *path, uint64_t size);
