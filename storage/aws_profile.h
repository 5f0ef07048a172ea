/* One profile of AWS's credentials file or config file. */
#pragma once

#include "storage/s3.h"

struct aws_file {
    const char *path;
    bool is_config; /* its sections are [profile NAME], and not [NAME] */
    const char *profile;
};

struct aws_profile {
    bool exists;
    json_t *settings;       /* names in lower case, and their text. The arena owns it */
    unsigned misfit_number; /* the first line that could not be understood, or 0 */
};

/* RC_NOT_FOUND if the file is absent. `*out` is an empty profile after any failure. */
MUST_CHECK enum rc aws_profile_load(struct arena *arena, const struct aws_file *file, struct aws_profile *out,
                                    struct err *err);
/* NULL if the setting is absent. One without a value is "", and still counts as given. */
const char *aws_profile_get(const struct aws_profile *profile, const char *name);
/* Those that it lacks are NULL. */
struct s3_keys aws_profile_keys(const struct aws_profile *profile);
/* Splits at blanks, heeding quotes and backslashes as a shell does, but expands nothing. False for an open quote. */
bool aws_split_words(struct arena *arena, const char *text, struct strings *out);
