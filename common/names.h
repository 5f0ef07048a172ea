/* The rules for names and file paths, shared by the server and the command line. Refusals carry a hint. */
#pragma once

#include "common/err.h"
#include "common/text.h"

#define GLOB_WILDCARDS "*?["

enum {
    NAME_MAX_BYTES = 96,
    ATTEMPT_MAX_BYTES = 128,
    METRIC_NAME_MAX_BYTES = 256,
    PATH_DEFAULT_MAX_BYTES = 1024,
    CHECKPOINT_ID_LENGTH = 40,
};

/* The Hub's rules for one part of a repo name, less the words that routes use. The hint suggests a name that would do.
 */
MUST_CHECK enum rc name_check_project(const char *name, struct err *err);
MUST_CHECK enum rc name_check_run(const char *name, struct err *err);
/* Also not latest, best, main, all digits or 40 hex digits. */
MUST_CHECK enum rc name_check_tag(const char *name, struct err *err);
/* The Hub's rules alone, with no reserved words. */
bool name_fits_hub(const char *name);

/* Whether it has only the characters of names and of wildcards, and a name's length. */
bool glob_is_for_names(const char *glob);
bool glob_has_wildcard(const char *glob);
bool globs_match(const struct strings *globs, const char *name);

/* UTF-8 without control characters, not empty, within the limit above. */
MUST_CHECK enum rc name_check_attempt(const char *name, struct err *err);
MUST_CHECK enum rc name_check_metric(const char *name, struct err *err);

/* Relative UTF-8 with `/` between folders: no empty, `.` or `..` segment, control character or backslash.
 * RC_BAD_PATH, or RC_TOO_LARGE past `max_bytes`. */
MUST_CHECK enum rc path_check(const char *path, size_t max_bytes, struct err *err);
/* The bytes of its longest segment. Few file systems take more than NAME_MAX. */
size_t path_longest_name(const char *path);
/* The part after the last `/`. */
const char *path_base(const char *path);
/* Whether two names are equal apart from their runs of digits, as the saves of one series are. */
bool names_are_of_a_series(const char *a, const char *b);
/* The part after any leading `./`. */
const char *path_strip_dot(const char *path);
