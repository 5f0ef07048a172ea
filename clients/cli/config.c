#include "clients/cli/config.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"

static const char default_url[] = "http://127.0.0.1:8470";

const char *config_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static char *url_part(struct arena *arena, CURLU *url, CURLUPart part, unsigned flags)
{
    char *text = NULL;
    char *copy = curl_url_get(url, part, &text, flags) == CURLUE_OK ? arena_strdup(arena, text) : NULL;
    curl_free(text);
    return copy;
}

static void release_url(void *url)
{
    curl_url_cleanup(url);
}

enum rc config_normal_url(struct arena *arena, const char *text, const char **out, struct err *err)
{
    CURLU *url = curl_url();
    arena_defer(arena, release_url, url);
    bool parsed =
        !curl_url_set(url, CURLUPART_URL, strstr(text, "://") ? text : arena_printf(arena, "http://%s", text), 0);
    const char *scheme = url_part(arena, url, CURLUPART_SCHEME, 0);
    if (url_part(arena, url, CURLUPART_USER, 0)) {
        err_set(err, RC_BAD_REQUEST, "the server's address must not hold a user or a password");
        return err_hint(err, "give the token in CKPT_TOKEN, or run `ckpt login`");
    }
    if (!parsed || !(text_equal(scheme, "http") || text_equal(scheme, "https")) || strpbrk(text, "?#")) {
        err_set(err, RC_BAD_REQUEST, "'%s' is not a server's address", text);
        return err_hint(err, "write it like %s", default_url);
    }
    char *host = url_part(arena, url, CURLUPART_HOST, 0);
    for (char *letter = host; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    char *path = url_part(arena, url, CURLUPART_PATH, 0);
    for (size_t length = strlen(path); length && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    const char *port = url_part(arena, url, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
    *out = arena_printf(arena, "%s://%s%s%s%s", scheme, host, port ? ":" : "", port ? port : "", path);
    return RC_OK;
}

/* NULL for a user without a home. */
static const char *config_folder(struct arena *arena)
{
    const char *base = config_variable("XDG_CONFIG_HOME");
    const char *home = config_variable("HOME");
    if (base)
        return arena_printf(arena, "%s/ckpt", base);
    return home ? arena_printf(arena, "%s/.config/ckpt", home) : NULL;
}

static enum rc config_load(struct arena *arena, json_t **out, struct err *err)
{
    const char *folder = config_folder(arena);
    const char *path = folder ? arena_printf(arena, "%s/config.json", folder) : NULL;
    AUTO_BUF struct buf text = { 0 };
    enum rc rc = path ? file_load(path, MIB, &text, err) : RC_NOT_FOUND;
    if (rc != RC_OK && rc != RC_NOT_FOUND)
        return rc;
    err_clear(err);
    *out = json_parse_stored(arena, rc == RC_OK ? buf_text(&text) : "{\"tokens\": {}}");
    if (json_is_object(json_object_get(*out, "tokens")))
        return RC_OK;
    err_set(err, RC_INTERNAL, "%s is not a file that `ckpt login` wrote", path);
    return err_hint(err, "remove it and log in again");
}

static enum rc config_store(struct arena *arena, const json_t *config, struct err *err)
{
    const char *folder = config_folder(arena);
    if (!folder)
        return err_set(err, RC_IO, "there is nowhere to keep a login: neither HOME nor XDG_CONFIG_HOME is set");
    AUTO_BUF struct buf text = { 0 };
    json_write(&text, config, 2);
    buf_putc(&text, '\n');
    if (dir_make(folder, 0700, err))
        return err->code;
    return file_replace(arena_printf(arena, "%s/config.json", folder), text.data, text.length, 0600, err);
}

enum rc config_check_token(const char *token, struct err *err)
{
    for (const char *letter = token; *letter; letter++) {
        if (!isgraph((unsigned char)*letter)) {
            err_set(err, RC_BAD_REQUEST, "the token holds a space or a character that no token has");
            return err_hint(err, "copy it again, without the line break");
        }
    }
    return RC_OK;
}

enum rc config_choose_server(struct arena *arena, const char *asked_url, struct api *api, struct err *err)
{
    const char *variable_url = config_variable("CKPT_URL");
    json_t *config = NULL;
    if (config_load(arena, &config, err) ||
        (variable_url && config_normal_url(arena, variable_url, &variable_url, err)))
        return err->code;
    const char *choices[] = { asked_url, variable_url, json_member_text(config, "url"), default_url };
    const char *const *choice = choices;
    while (!*choice)
        choice++;
    if (config_normal_url(arena, *choice, &api->url, err))
        return err->code;

    api->token = !variable_url || text_equal(variable_url, api->url) ? config_variable("CKPT_TOKEN") : NULL;
    if (!api->token)
        api->token = json_member_text(json_object_get(config, "tokens"), api->url);
    return api->token ? config_check_token(api->token, err) : RC_OK;
}

enum rc config_remember(struct arena *arena, const char *url, const char *token, struct err *err)
{
    json_t *config = NULL;
    if (config_load(arena, &config, err))
        return err->code;
    json_object_set_new(config, "url", json_from_text(url));
    json_object_set_new(json_object_get(config, "tokens"), url, json_from_text(token));
    return config_store(arena, config, err);
}

enum rc config_forget(struct arena *arena, const char *url, struct err *err)
{
    json_t *config = NULL;
    if (config_load(arena, &config, err))
        return err->code;
    if (json_object_del(json_object_get(config, "tokens"), url))
        return err_set(err, RC_NOT_FOUND, "you are not logged in to %s", url);
    if (text_equal(json_member_text(config, "url"), url))
        json_object_del(config, "url");
    return config_store(arena, config, err);
}
