/* The rules of a .gitignore in a repo's root, by which a client asks the server to leave files out of a push. */
#pragma once

#include "common/text.h"

/* Its lines, less the comments. */
struct strings gitignore_parse(struct arena *arena, const char *text);
bool gitignore_matches(const struct strings *rules, const char *path);
