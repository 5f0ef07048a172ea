#include "storage/aws_sources.h"

#include <string.h>

#include "common/clock.h"
#include "common/fetch.h"
#include "common/files.h"
#include "common/json.h"
#include "common/program.h"
#include "storage/xml.h"

#define ANSWER_MAX_BYTES (64 * KIB)
#define ROLES_PATH "/latest/meta-data/iam/security-credentials/"

enum {
    PROCESS_TIMEOUT_MS = 60000,
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 1000,
};

struct asking {
    const struct aws_source *source;
    struct arena *arena;
    const atomic_bool *cancelled;
    struct aws_grant *grant;
};

static bool is_wanted(void *context, uint64_t sent_bytes, uint64_t received_bytes)
{
    (void)sent_bytes, (void)received_bytes;
    const struct asking *asking = context;
    return !asking->cancelled || !atomic_load(asking->cancelled);
}

/* libcurl's failure names the URL, whose path is a secret in a container. */
static enum rc hide_path(const struct fetch_request *request, struct err *err)
{
    const char *path = strchrnul(strstr(request->url, "://") + strlen("://"), '/');
    const char *reason = strstr(err->message, ": ");
    return err_set(err, RC_IO, "%.*s%s", (int)(path - request->url), request->url, reason ? reason : ": no answer");
}

/* RC_OK for any answer. One that may pass is asked for again, as often as the source allows. */
static enum rc exchange(struct asking *asking, struct fetch_request request, struct fetch_response *out,
                        struct err *err)
{
    request.direct = asking->source->kind != AWS_SOURCE_WEB_IDENTITY;
    request.connect_timeout_ms = request.total_timeout_ms = asking->source->timeout_ms;
    request.max_body_bytes = ANSWER_MAX_BYTES;
    request.on_progress = is_wanted;
    request.context = asking;
    for (unsigned tries = 1;; tries++) {
        enum rc rc = fetch(asking->arena, &request, out, err);
        bool may_pass = rc == RC_NETWORK || (rc == RC_OK && (out->status == 429 || out->status >= 500));
        if (!may_pass || tries >= asking->source->tries || !is_wanted(asking, 0, 0))
            return rc == RC_NETWORK ? hide_path(&request, err) : rc;
        err_clear(err);
        clock_sleep_ms(clock_backoff_ms(tries, FIRST_PAUSE_MS, LONGEST_PAUSE_MS));
    }
}

static enum rc get_text(struct asking *asking, struct fetch_request request, const char *what, const char **out,
                        struct err *err)
{
    struct fetch_response response;
    if (exchange(asking, request, &response, err))
        return err->code;
    if (response.status != 200)
        return err_set(err, RC_IO, "the request for %s got status %u", what, response.status);
    *out = response.body;
    return RC_OK;
}

static enum rc load_token(const struct asking *asking, const char **out, struct err *err)
{
    AUTO_BUF struct buf text = { 0 };
    if (file_load(asking->source->token_file, ANSWER_MAX_BYTES, &text, err))
        return err->code;
    *out = arena_strdup(asking->arena, buf_text(&text));
    return RC_OK;
}

static enum rc read_expiry(const struct asking *asking, const char *text, struct err *err)
{
    if (text && !clock_parse(text, &asking->grant->expires_us))
        return err_set(err, RC_IO, "its Expiration is not a time such as 2026-01-31T12:00:00Z");
    return RC_OK;
}

static enum rc read_json(const struct asking *asking, const char *text, struct err *err)
{
    bool is_process = asking->source->kind == AWS_SOURCE_PROCESS;
    const json_t *answer = json_parse_stored(asking->arena, text); /* its errors would quote the keys */
    if (!json_is_object(answer))
        return err_set(err, RC_IO, "its answer is not a JSON object");
    if (is_process && json_integer_value(json_object_get(answer, "Version")) != 1)
        return err_set(err, RC_IO, "its answer does not have \"Version\": 1");
    asking->grant->keys = (struct s3_keys){
        .access_key = json_member_text(answer, "AccessKeyId"),
        .secret_key = json_member_text(answer, "SecretAccessKey"),
        .session_token = json_member_text(answer, is_process ? "SessionToken" : "Token"),
    };
    const char *code = json_member_text(answer, "Code");
    if (code && !asking->grant->keys.access_key)
        return err_set(err, RC_IO, "its answer is %.100s", code);
    const json_t *expiry = json_object_get(answer, "Expiration");
    if (!expiry || json_is_null(expiry))
        return RC_OK;
    return read_expiry(asking, json_is_string(expiry) ? json_string_value(expiry) : "", err);
}

static enum rc explain_sts(unsigned status, const struct xml *root, const char *token, struct err *err)
{
    const struct xml *error = xml_child(root, "Error");
    const char *code = xml_text(error, "Code");
    const char *message = xml_text(error, "Message");
    /* STS quotes a value that it finds malformed. */
    bool may_show = message && !strcasestr(message, "webIdentityToken") && !strstr(message, token);
    return err_set(err, RC_IO, "STS answered with status %u %.100s: %.500s", status, code ? code : "",
                   may_show ? message : "no keys");
}

static enum rc ask_sts(struct asking *asking, struct err *err)
{
    const struct aws_source *source = asking->source;
    struct arena *arena = asking->arena;
    const char *token = NULL;
    if (load_token(asking, &token, err))
        return err->code;
    token = arena_strndup(arena, token, strcspn(token, "\r\n"));
    if (!token[0])
        return err_set(err, RC_IO, "%s holds no token", source->token_file);
    const char *form = arena_printf(
        arena, "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=%s&RoleSessionName=%s&WebIdentityToken=%s",
        percent_encode(arena, source->role_arn, false), percent_encode(arena, source->session_name, false),
        percent_encode(arena, token, false));
    struct fetch_request request = { .method = "POST", .url = source->url, .body = form, .body_length = strlen(form) };
    strings_add(arena, &request.headers, "Content-Type: application/x-www-form-urlencoded; charset=utf-8");
    struct fetch_response response;
    if (exchange(asking, request, &response, err))
        return err->code;

    const struct xml *root = xml_parse(arena, response.body, response.body_length);
    const struct xml *keys = xml_child(xml_child(root, "AssumeRoleWithWebIdentityResult"), "Credentials");
    if (response.status != 200 || !keys)
        return explain_sts(response.status, root, token, err);
    asking->grant->keys = (struct s3_keys){
        .access_key = xml_text(keys, "AccessKeyId"),
        .secret_key = xml_text(keys, "SecretAccessKey"),
        .session_token = xml_text(keys, "SessionToken"),
    };
    return read_expiry(asking, xml_text(keys, "Expiration"), err);
}

static enum rc ask_file(const struct asking *asking, struct err *err)
{
    struct aws_profile profile;
    if (aws_profile_load(asking->arena, &asking->source->file, &profile, err))
        return err->code;
    asking->grant->keys = aws_profile_keys(&profile);
    return RC_OK;
}

static enum rc ask_process(const struct asking *asking, struct err *err)
{
    AUTO_BUF struct buf output = { 0 };
    struct program program = { .argv = asking->source->command.items,
                               .max_bytes = ANSWER_MAX_BYTES,
                               .timeout_ms = PROCESS_TIMEOUT_MS,
                               .cancelled = asking->cancelled };
    return program_output(&program, &output, err) ? err->code : read_json(asking, buf_text(&output), err);
}

static enum rc ask_container(struct asking *asking, struct err *err)
{
    const char *token = asking->source->token;
    if (asking->source->token_file && load_token(asking, &token, err))
        return err->code;
    struct fetch_request request = { .url = asking->source->url };
    strings_add(asking->arena, &request.headers, "Accept: application/json");
    if (token) /* fetch refuses a line break in it */
        strings_add(asking->arena, &request.headers, arena_printf(asking->arena, "Authorization: %s", token));
    const char *answer = NULL;
    return get_text(asking, request, "keys", &answer, err) ? err->code : read_json(asking, answer, err);
}

static enum rc ask_instance(struct asking *asking, struct err *err)
{
    struct arena *arena = asking->arena;
    const char *base = asking->source->url;
    const char *answer = NULL;
    struct fetch_request request = { .method = "PUT", .url = arena_printf(arena, "%s/latest/api/token", base) };
    strings_add(arena, &request.headers, "x-aws-ec2-metadata-token-ttl-seconds: 21600");
    if (get_text(asking, request, "an IMDSv2 token", &answer, err))
        return err->code;

    request = (struct fetch_request){ .url = arena_printf(arena, "%s" ROLES_PATH, base) };
    strings_add(arena, &request.headers, arena_printf(arena, "x-aws-ec2-metadata-token: %s", answer));
    if (get_text(asking, request, "the role's name", &answer, err))
        return err->code;
    request.url = arena_printf(arena, "%s%.*s", request.url, (int)strcspn(answer, "\r\n"), answer);
    return get_text(asking, request, "keys", &answer, err) ? err->code : read_json(asking, answer, err);
}

static enum rc ask(struct asking *asking, struct err *err)
{
    switch (asking->source->kind) {
    case AWS_SOURCE_WEB_IDENTITY:
        return ask_sts(asking, err);
    case AWS_SOURCE_FILE:
        return ask_file(asking, err);
    case AWS_SOURCE_PROCESS:
        return ask_process(asking, err);
    case AWS_SOURCE_CONTAINER:
        return ask_container(asking, err);
    case AWS_SOURCE_INSTANCE:
        return ask_instance(asking, err);
    case AWS_SOURCE_FIXED:
        break;
    }
    asking->grant->keys = asking->source->keys;
    return RC_OK;
}

static enum rc check_keys(const struct s3_keys *keys, struct err *err)
{
    if (!keys->access_key || !keys->secret_key)
        return err_set(err, RC_BAD_REQUEST, "the S3 %s is missing", keys->access_key ? "secret key" : "access key");
    bool has_token = keys->session_token && keys->session_token[0];
    if (!s3_is_word(keys->access_key) || !s3_is_word(keys->secret_key) ||
        (has_token && !s3_is_word(keys->session_token)))
        return err_set(err, RC_BAD_REQUEST, "an S3 key is empty, or holds a space or a control character");
    return RC_OK;
}

bool aws_source_issues(const struct aws_source *source)
{
    return source->kind != AWS_SOURCE_FIXED && source->kind != AWS_SOURCE_FILE;
}

enum rc aws_source_ask(const struct aws_source *source, struct arena *arena, const atomic_bool *cancelled,
                       struct aws_grant *out, struct err *err)
{
    *out = (struct aws_grant){ 0 };
    struct asking asking = { .source = source, .arena = arena, .cancelled = cancelled, .grant = out };
    if (ask(&asking, err) == RC_OK && check_keys(&out->keys, err) == RC_OK)
        return RC_OK;
    err_prefix(err, "no S3 credentials from %s", source->name);
    return err_hint(err, "%s", source->hint);
}
