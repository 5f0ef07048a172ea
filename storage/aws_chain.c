#include "storage/aws_chain.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "common/random.h"
#include "common/url.h"
#include "storage/aws_addresses.h"

#define WAYS_TO_GIVE_KEYS                                                                                              \
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, name a profile with AWS_PROFILE, or run with a role."

enum {
    STS_TIMEOUT_MS = 10000,
    CONTAINER_TIMEOUT_MS = 2000,
    TRIES = 3,
    MOST_OF_INSTANCE_LIMIT = 600,
    SESSION_DIGITS = 8,
};

/* The profile, as one of the two files has it. */
struct half {
    struct aws_file file;
    struct aws_profile profile;
};

struct chain {
    struct arena *arena;
    const char *profile;
    struct half credentials;
    struct half config;
    /* What is wrong with the files. It counts only if they give no source, since they may have been meant to. */
    struct err *flaw;
};

const char *aws_variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name); // NOLINT(concurrency-mt-unsafe): nothing changes the environment
    return value && value[0] ? value : otherwise;
}

static struct half load_half(const struct chain *chain, const char *variable, bool is_config)
{
    const char *named = aws_variable(variable, NULL);
    const char *path = named ? named : is_config ? "~/.aws/config" : "~/.aws/credentials";
    if (text_starts(path, "~/"))
        path = arena_printf(chain->arena, "%s%s", aws_variable("HOME", ""), path + 1);
    struct half half = { .file = { .path = path, .is_config = is_config, .profile = chain->profile } };
    if (!named && access(path, F_OK) != 0)
        return half;
    if (aws_profile_load(chain->arena, &half.file, &half.profile, chain->flaw)) {
        err_hint(chain->flaw, "Correct that file, or name another with %s. /dev/null stands for none.", variable);
    } else if (half.profile.misfit_number) {
        err_set(chain->flaw, RC_BAD_REQUEST, "line %u of %s cannot be understood", half.profile.misfit_number, path);
        err_hint(chain->flaw, "Write a line [%s%s], and under it lines of NAME = VALUE.", is_config ? "profile " : "",
                 chain->profile);
    }
    return half;
}

/* From the variable, if one is named; or else from the profile, of which the credentials file has the last word. */
static const char *setting(const struct chain *chain, const char *variable, const char *name)
{
    const char *value = aws_profile_get(&chain->credentials.profile, name);
    if (!value)
        value = aws_profile_get(&chain->config.profile, name);
    return variable ? aws_variable(variable, value) : value;
}

static bool has_keys(const struct half *half)
{
    struct s3_keys keys = aws_profile_keys(&half->profile);
    return keys.access_key || keys.secret_key;
}

static const char *name_of(const struct chain *chain, const struct half *half)
{
    return arena_printf(chain->arena, "profile [%s] of %s", chain->profile, half->file.path);
}

static bool asks_for_role(const struct chain *chain)
{
    return setting(chain, NULL, "role_arn") && !setting(chain, NULL, "web_identity_token_file");
}

/* The setting by which the profile asks for a source that ckptd lacks, or NULL. */
static const char *unsupported_setting(const struct chain *chain)
{
    static const char *const SIGN_INS[] = { "sso_account_id", "sso_role_name", "login_session" };
    for (size_t i = 0; i < COUNT_OF(SIGN_INS); i++)
        if (setting(chain, NULL, SIGN_INS[i]))
            return SIGN_INS[i];
    return asks_for_role(chain) ? "role_arn" : NULL;
}

static enum rc refuse_unsupported(const struct chain *chain, const char *name, struct err *err)
{
    err_set(err, RC_BAD_REQUEST, "the AWS profile [%s] has %s, but ckptd does not %s", chain->profile, name,
            text_equal(name, "role_arn") ? "assume a role with other keys" : "use AWS's SSO or console sign-in");
    return err_hint(err,
                    "Let AWS's command do that: set AWS_PROFILE to another profile, which has only "
                    "`credential_process = aws configure export-credentials --profile %s`.",
                    shell_quote(chain->arena, chain->profile));
}

static enum rc use_web_identity(const struct chain *chain, const char *token_file, const char *region,
                                struct aws_source *out, struct err *err)
{
    char digits[SESSION_DIGITS + 1];
    const char *session_name = setting(chain, "AWS_ROLE_SESSION_NAME", "role_session_name");
    const char *role_arn = setting(chain, "AWS_ROLE_ARN", "role_arn");
    if (!role_arn) {
        err_set(err, RC_BAD_REQUEST, "a web identity token is given, but no role");
        return err_hint(err, "Set AWS_ROLE_ARN, or role_arn in the profile.");
    }
    const char *endpoint = aws_variable("AWS_ENDPOINT_URL", aws_service_url(chain->arena, "sts", region));
    struct url url;
    if (!url_parse(chain->arena, NULL, aws_variable("AWS_ENDPOINT_URL_STS", endpoint), &url)) {
        err_set(err, RC_BAD_REQUEST, "the address of STS is not a URL");
        return err_hint(err, "Set AWS_ENDPOINT_URL_STS to https://HOST.");
    }
    *out = (struct aws_source){
        .kind = AWS_SOURCE_WEB_IDENTITY,
        .name = arena_printf(chain->arena, "the web identity role %s", role_arn),
        .hint = "Check AWS_WEB_IDENTITY_TOKEN_FILE, that the role trusts that token's issuer and subject, and that STS "
                "can be reached; AWS_ENDPOINT_URL_STS moves it.",
        .url = url.text,
        .timeout_ms = STS_TIMEOUT_MS,
        .tries = TRIES,
        .token_file = token_file,
        .role_arn = role_arn,
        .session_name =
            session_name ? session_name : arena_printf(chain->arena, "ckptd-%s", random_hex(digits, SESSION_DIGITS)),
    };
    if (has_keys(&chain->credentials))
        out->warning = arena_printf(chain->arena, "the keys in %s are not used, since a web identity comes first",
                                    name_of(chain, &chain->credentials));
    return RC_OK;
}

static enum rc use_file(const struct chain *chain, const struct half *half, struct aws_source *out)
{
    *out = (struct aws_source){
        .kind = AWS_SOURCE_FILE,
        .name = name_of(chain, half),
        .hint = "The profile needs aws_access_key_id and aws_secret_access_key, each as one word.",
        .file = half->file,
    };
    const char *unsupported = unsupported_setting(chain);
    if (unsupported)
        out->warning = arena_printf(chain->arena, "the keys in %s are used as they are, and its %s is not", out->name,
                                    unsupported);
    return RC_OK;
}

static enum rc use_process(const struct chain *chain, const char *command, struct aws_source *out, struct err *err)
{
    *out = (struct aws_source){
        .kind = AWS_SOURCE_PROCESS,
        .name = arena_printf(chain->arena, "the credential_process of profile [%s]", chain->profile),
        .hint = "Run that command yourself, as the same user: ckptd shows nothing of what it prints.",
    };
    if (!aws_split_words(chain->arena, command, &out->command) || !out->command.count) {
        err_set(err, RC_BAD_REQUEST, "%s is empty, or has a quote that is not closed", out->name);
        return err_hint(err, "Write a program and its arguments, with quotes around a word that holds a space.");
    }
    strings_add(chain->arena, &out->command, NULL);
    return RC_OK;
}

static enum rc instance_limit(const struct chain *chain, const char *variable, const char *name, unsigned *out,
                              struct err *err)
{
    const char *text = setting(chain, variable, name);
    uint64_t limit = 1;
    if (text && (!parse_u64(text, &limit) || limit == 0 || limit > MOST_OF_INSTANCE_LIMIT)) {
        err_set(err, RC_BAD_REQUEST, "%s is '%.20s'", variable, text);
        return err_hint(err, "Give a whole number from 1 to %d.", MOST_OF_INSTANCE_LIMIT);
    }
    *out = (unsigned)limit;
    return RC_OK;
}

static enum rc use_instance(const struct chain *chain, struct aws_source *out, struct err *err)
{
    if (strcasecmp(aws_variable("AWS_EC2_METADATA_DISABLED", ""), "true") == 0) {
        err_set(err, RC_BAD_REQUEST, "no S3 credentials are given, and AWS_EC2_METADATA_DISABLED is true");
        return err_hint(err, WAYS_TO_GIVE_KEYS);
    }
    *out = (struct aws_source){
        .kind = AWS_SOURCE_INSTANCE,
        .name = "the instance's role",
        .hint =
            "That is the last place to look. " WAYS_TO_GIVE_KEYS " A container on EC2 needs a metadata hop limit of 2.",
    };
    unsigned timeout_s = 0;
    if (instance_limit(chain, "AWS_METADATA_SERVICE_TIMEOUT", "metadata_service_timeout", &timeout_s, err) ||
        instance_limit(chain, "AWS_METADATA_SERVICE_NUM_ATTEMPTS", "metadata_service_num_attempts", &out->tries, err))
        return err->code;
    out->timeout_ms = (int64_t)timeout_s * 1000;
    return aws_instance_url(
        chain->arena, setting(chain, "AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint"),
        setting(chain, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", "ec2_metadata_service_endpoint_mode"), &out->url, err);
}

static enum rc use_platform(const struct chain *chain, struct aws_source *out, struct err *err)
{
    const char *relative_uri = aws_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", NULL);
    const char *full_uri = aws_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI", NULL);
    if (!relative_uri && !full_uri)
        return use_instance(chain, out, err);
    *out = (struct aws_source){
        .kind = AWS_SOURCE_CONTAINER,
        .name = "the container's role",
        .hint = "Check that the task or pod has a role, and the variables AWS_CONTAINER_CREDENTIALS_FULL_URI and "
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE.",
        .timeout_ms = CONTAINER_TIMEOUT_MS,
        .tries = TRIES,
        .token_file = aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", NULL),
        .token = aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN", NULL),
    };
    return aws_container_url(chain->arena, relative_uri, full_uri, &out->url, err);
}

static enum rc choose(const struct chain *chain, const char *region, struct aws_source *out, struct err *err)
{
    const char *token_file = setting(chain, "AWS_WEB_IDENTITY_TOKEN_FILE", "web_identity_token_file");
    const char *command = setting(chain, NULL, "credential_process");
    if (token_file && !asks_for_role(chain))
        return use_web_identity(chain, token_file, region, out, err);
    /* These keys count whatever else the profile asks for: tools that sign in or assume a role put theirs here. */
    if (has_keys(&chain->credentials))
        return use_file(chain, &chain->credentials, out);
    if (unsupported_setting(chain))
        return refuse_unsupported(chain, unsupported_setting(chain), err);
    if (command)
        return use_process(chain, command, out, err);
    if (has_keys(&chain->config))
        return use_file(chain, &chain->config, out);

    /* A mistake in the files must not end in working under the machine's role. */
    if (chain->flaw->code) {
        err_copy(err, chain->flaw);
        return err_prefix(err, "no S3 credentials");
    }
    if (aws_variable("AWS_PROFILE", NULL) && !chain->credentials.profile.exists && !chain->config.profile.exists) {
        err_set(err, RC_BAD_REQUEST, "no S3 credentials: there is no [%s] in %s, and no [profile %s] in %s",
                chain->profile, chain->credentials.file.path, chain->profile, chain->config.file.path);
        return err_hint(err, "Correct AWS_PROFILE, or unset it.");
    }
    return use_platform(chain, out, err);
}

enum rc aws_chain_choose(struct arena *arena, const struct s3_config *config, struct aws_source *out, struct err *err)
{
    if (config->keys.access_key) {
        *out = (struct aws_source){
            .kind = AWS_SOURCE_FIXED,
            .name = "the environment",
            .hint = "Set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
            .keys = s3_keys_copy(arena, &config->keys),
        };
        return RC_OK;
    }
    AUTO_ERR struct err flaw = { 0 };
    struct chain chain = { .arena = arena, .profile = aws_variable("AWS_PROFILE", "default"), .flaw = &flaw };
    chain.config = load_half(&chain, "AWS_CONFIG_FILE", true);
    chain.credentials = load_half(&chain, "AWS_SHARED_CREDENTIALS_FILE", false);
    return choose(&chain, config->region, out, err);
}
