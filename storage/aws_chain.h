/* Chooses where the keys come from, in the order of AWS's own SDKs. Reads the environment and AWS's two files, and
 * sends nothing. The first source that is configured is used, and no other is tried if it fails.
 *
 * 1. AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, each also as …_FILE.
 * 2. AWS_WEB_IDENTITY_TOKEN_FILE, AWS_ROLE_ARN and AWS_ROLE_SESSION_NAME; or the profile's web_identity_token_file,
 *    role_arn and role_session_name. STS is in the bucket's region, or at AWS_ENDPOINT_URL_STS or AWS_ENDPOINT_URL.
 * 3. Keys in the profile AWS_PROFILE (default) of AWS_SHARED_CREDENTIALS_FILE (~/.aws/credentials). Whatever renews
 *    them should rename a new file into place.
 * 4. That profile's credential_process, from either file. It runs without a shell, and has 60 s.
 * 5. Keys in that profile of AWS_CONFIG_FILE (~/.aws/config).
 * 6. AWS_CONTAINER_CREDENTIALS_RELATIVE_URI or …_FULL_URI, with AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE or …_TOKEN. A
 *    full URI must be https, or name loopback or one of the addresses of ECS and EKS.
 * 7. The instance's role, by IMDSv2 only, unless AWS_EC2_METADATA_DISABLED is true. It gets one try of 1 s, which
 *    AWS_METADATA_SERVICE_NUM_ATTEMPTS and …_TIMEOUT change. AWS_EC2_METADATA_SERVICE_ENDPOINT and …_MODE move it.
 *
 * 6 and 7 ignore the proxy variables, and are not tried if a file cannot be understood or a named one is absent. A
 * profile that signs in through SSO or assumes a role with other keys is refused, unless it has keys as in 3. */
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
