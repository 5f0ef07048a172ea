#include "storage/s3_credentials.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/log.h"
#include "common/text.h"

#define FILE_MAX_BYTES MIB
#define BLANKS " \t\r"

struct s3_credentials {
    pthread_mutex_t lock;
    char *path; /* NULL: the keys are fixed */
    char *profile;
    struct stat seen;
    struct arena *arena; /* owns the keys */
    struct s3_keys keys;
};

static struct s3_keys copy_keys(struct arena *arena, const struct s3_keys *keys)
{
    bool has_token = keys->session_token && keys->session_token[0];
    return (struct s3_keys){
        .access_key = arena_strdup(arena, keys->access_key),
        .secret_key = arena_strdup(arena, keys->secret_key),
        .session_token = has_token ? arena_strdup(arena, keys->session_token) : NULL,
    };
}

static bool is_word(const char *text)
{
    return text && text[0] && !strchr(text, ' ') && !text_has_control(text, strlen(text));
}

static enum rc adopt_keys(struct s3_credentials *credentials, const struct s3_keys *keys, struct err *err)
{
    if (!keys->access_key || !keys->secret_key)
        return err_set(err, RC_BAD_REQUEST, "the S3 %s is missing", keys->access_key ? "secret key" : "access key");
    AUTO_ARENA struct arena *arena = arena_new();
    struct s3_keys copy = copy_keys(arena, keys);
    if (!is_word(copy.access_key) || !is_word(copy.secret_key) || (copy.session_token && !is_word(copy.session_token)))
        return err_set(err, RC_BAD_REQUEST, "an S3 key is empty, or holds a space or a control character");
    arena_free(credentials->arena);
    credentials->arena = TAKE(arena);
    credentials->keys = copy;
    return RC_OK;
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

/* Cuts `text` up, and points into it. */
static struct s3_keys parse_profile(char *text, const char *profile)
{
    struct s3_keys keys = { 0 };
    bool inside = false;
    for (char *line; (line = strsep(&text, "\n"));) {
        line = trim(line);
        if (line[0] == '[') {
            line[strcspn(line, "]")] = '\0';
            inside = text_equal(trim(line + 1), profile);
            continue;
        }
        const char *name = trim(strsep(&line, "="));
        if (!inside || !line)
            continue;
        if (strcasecmp(name, "aws_access_key_id") == 0)
            keys.access_key = trim(line);
        else if (strcasecmp(name, "aws_secret_access_key") == 0)
            keys.secret_key = trim(line);
        else if (strcasecmp(name, "aws_session_token") == 0)
            keys.session_token = trim(line);
    }
    return keys;
}

static enum rc load_file(struct s3_credentials *credentials, struct err *err)
{
    AUTO_BUF struct buf text = { 0 };
    if (file_load(credentials->path, FILE_MAX_BYTES, &text, err))
        return err_prefix(err, "no S3 credentials");
    struct s3_keys keys = parse_profile(text.data, credentials->profile);
    if (adopt_keys(credentials, &keys, err))
        return err_prefix(err, "profile [%s] of %s", credentials->profile, credentials->path);
    return RC_OK;
}

/* Looks before the file is read, so that a change during the read is seen next time. */
static bool file_changed(struct s3_credentials *credentials)
{
    struct stat now;
    if (stat(credentials->path, &now) != 0)
        return false;
    struct stat before = credentials->seen;
    credentials->seen = now;
    return now.st_ino != before.st_ino || now.st_size != before.st_size ||
           now.st_ctim.tv_sec != before.st_ctim.tv_sec || now.st_ctim.tv_nsec != before.st_ctim.tv_nsec;
}

enum rc s3_credentials_open(const struct s3_config *config, struct s3_credentials **out, struct err *err)
{
    struct s3_credentials *credentials = xcalloc(1, sizeof *credentials);
    pthread_mutex_init(&credentials->lock, NULL);
    if (!config->keys.access_key && config->credentials_file) {
        credentials->path = xstrdup(config->credentials_file);
        credentials->profile = xstrdup(config->profile ? config->profile : "default");
        file_changed(credentials);
    }
    if (credentials->path ? load_file(credentials, err) : adopt_keys(credentials, &config->keys, err)) {
        s3_credentials_free(credentials);
        return err_hint(err, "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a file with "
                             "AWS_SHARED_CREDENTIALS_FILE and AWS_PROFILE. Instance metadata is not used.");
    }
    *out = credentials;
    return RC_OK;
}

struct s3_keys s3_credentials_get(struct s3_credentials *credentials, struct arena *arena)
{
    pthread_mutex_lock(&credentials->lock);
    if (credentials->path && file_changed(credentials)) {
        AUTO_ERR struct err err = { 0 };
        if (load_file(credentials, &err))
            log_warn("keeping the S3 credentials in use: %s", err.message);
        else
            log_info("read the S3 credentials again from %s", credentials->path);
    }
    struct s3_keys keys = copy_keys(arena, &credentials->keys);
    pthread_mutex_unlock(&credentials->lock);
    return keys;
}

void s3_credentials_free(struct s3_credentials *credentials)
{
    if (!credentials)
        return;
    pthread_mutex_destroy(&credentials->lock);
    arena_free(credentials->arena);
    free(credentials->path);
    free(credentials->profile);
    free(credentials);
}
