/* Chooses where the keys come from, in the order of AWS's own SDKs. Reads the environment and AWS's two files, and
 * sends nothing. docs/s3.md has the order. */
#pragma once

#include "storage/aws_profile.h"

enum aws_source_kind {
    AWS_SOURCE_FIXED,
    AWS_SOURCE_WEB_IDENTITY,
    AWS_SOURCE_FILE,
    AWS_SOURCE_PROCESS,
    AWS_SOURCE_CONTAINER,
    AWS_SOURCE_INSTANCE,
};

struct aws_source {
    enum aws_source_kind kind;
    const char *name;    /* for the log: "the container's role" */
    const char *hint;    /* for when it fails */
    const char *warning; /* what was passed over that the user may have expected to count, or NULL */

    struct s3_keys keys;    /* fixed */
    struct aws_file file;   /* file */
    struct strings command; /* process; NULL ends it */

    /* The three services. */
    const char *url;
    int64_t timeout_ms;
    unsigned tries;
    const char *token_file; /* read again for each request; or NULL */
    const char *token;      /* container, if it has no file; or NULL */
    const char *role_arn;   /* web identity, like the next */
    const char *session_name;
};

/* The value of an environment variable, of which an empty one counts as unset. */
const char *aws_variable(const char *name, const char *otherwise);
/* All of `*out` lives in the arena. */
MUST_CHECK enum rc aws_chain_choose(struct arena *arena, const struct s3_config *config, struct aws_source *out,
                                    struct err *err);
