#include "common/names.h"

#include <ctype.h>
#include <string.h>

#include "common/text.h"

/* These lists are permanent: a word added later could already be somebody's name. */
static const char *const project_words[] = {
    "api", "buckets", "datasets", "kernels",     "models",       "spaces",     "v1",      "v2",
    "ui",  "healthz", "readyz",   "favicon.ico", "openapi.json", "robots.txt", "metrics", NULL,
};
static const char *const run_words[] = {
    "auth-check", "commit",       "commits", "discussions", "lfs-files",      "paths-info",      "preupload", "refs",
    "resolve",    "super-squash", "tree",    "revision",    "xet-read-token", "xet-write-token", "treesize",  NULL,
};
static const char *const tag_words[] = { "best", "latest", "main", NULL };

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '-' || byte == '.';
}

static bool is_joiner(char byte)
{
    return byte == '-' || byte == '.';
}

/* Why the Hub would refuse the name, or NULL. */
static const char *hub_objection(const char *name)
{
    size_t length = strlen(name);
    if (length == 0)
        return "is empty";
    for (size_t i = 0; i < length; i++)
        if (!is_name_byte(name[i]))
            return "may hold only ASCII letters, digits, '_', '-' and '.'";
    if (length > NAME_MAX_BYTES)
        return "is longer than 96 characters";
    if (is_joiner(name[0]) || is_joiner(name[length - 1]))
        return "may not start or end with '-' or '.'";
    if (strstr(name, "--") || strstr(name, ".."))
        return "may not hold '--' or '..'";
    return text_ends(name, ".git") ? "may not end in '.git'" : NULL;
}

bool name_fits_hub(const char *name)
{
    return !hub_objection(name);
}

static const char *objection(const char *name, const char *const *reserved)
{
    for (const char *const *word = reserved; *word; word++)
        if (text_equal(name, *word))
            return "is reserved";
    if (reserved == tag_words && text_is_digits(name))
        return "would read as a step";
    if (reserved == tag_words && text_is_hex(name, CHECKPOINT_ID_LENGTH))
        return "would read as a checkpoint id";
    return hub_objection(name);
}

static void suggest(struct buf *out, const char *name, const char *kind, const char *const *reserved)
{
    enum {
        ROOM_FOR_KIND = 8
    };
    for (; *name && out->length < NAME_MAX_BYTES - ROOM_FOR_KIND; name++) {
        char byte = '-';
        if (is_name_byte(*name))
            byte = *name;
        if (!is_joiner(byte) || (out->length && !is_joiner(out->data[out->length - 1])))
            buf_putc(out, byte);
    }
    if (out->length && is_joiner(out->data[out->length - 1]))
        buf_truncate(out, out->length - 1);
    if (objection(buf_text(out), reserved))
        buf_printf(out, "%s-%s", out->length ? "" : "my", kind);
}

static enum rc check_name(const char *name, const char *kind, const char *const *reserved, struct err *err)
{
    const char *why = objection(name, reserved);
    if (!why)
        return RC_OK;
    AUTO_BUF struct buf suggestion = { 0 };
    suggest(&suggestion, name, kind, reserved);
    err_set(err, RC_BAD_NAME, "the %s name \"%.200s\" %s", kind, name, why);
    return err_hint(err, "Use a name such as \"%s\".", buf_text(&suggestion));
}

enum rc name_check_project(const char *name, struct err *err)
{
    return check_name(name, "project", project_words, err);
}

enum rc name_check_run(const char *name, struct err *err)
{
    return check_name(name, "run", run_words, err);
}

enum rc name_check_tag(const char *name, struct err *err)
{
    return check_name(name, "tag", tag_words, err);
}

static const char *text_objection(const char *text, size_t length)
{
    if (length == 0)
        return "is empty";
    if (!text_is_utf8(text, length))
        return "is not UTF-8";
    return text_has_control(text, length) ? "holds a control character" : NULL;
}

static enum rc check_label(const char *name, const char *kind, size_t max_bytes, const char *example, struct err *err)
{
    size_t length = strlen(name);
    const char *why = length > max_bytes ? "is too long" : text_objection(name, length);
    if (!why)
        return RC_OK;
    err_set(err, RC_BAD_NAME, "the %s name \"%.200s\" %s", kind, name, why);
    return err_hint(err, "Use 1 to %zu bytes of plain text, such as %s.", max_bytes, example);
}

bool glob_is_for_names(const char *glob)
{
    static const char characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-*?[]!";
    return *glob && strlen(glob) <= NAME_MAX_BYTES && !glob[strspn(glob, characters)];
}

bool glob_has_wildcard(const char *glob)
{
    return strpbrk(glob, GLOB_WILDCARDS) != NULL;
}

bool globs_match(const struct strings *globs, const char *name)
{
    for (size_t i = 0; i < globs->count; i++)
        if (text_glob(globs->items[i], name))
            return true;
    return false;
}

enum rc name_check_attempt(const char *name, struct err *err)
{
    return check_label(name, "attempt", ATTEMPT_MAX_BYTES, "the job id and its restart count: 4711.0", err);
}

enum rc name_check_metric(const char *name, struct err *err)
{
    return check_label(name, "metric", METRIC_NAME_MAX_BYTES, "val_loss or eval/accuracy", err);
}

static const char *path_objection(const char *path, size_t length)
{
    const char *why = text_objection(path, length);
    if (why)
        return why;
    if (strchr(path, '\\'))
        return "holds a backslash";
    if (path[0] == '/')
        return "starts with '/'";
    if (path[length - 1] == '/')
        return "ends in '/'";
    for (const char *segment = path; *segment;) {
        size_t span = strcspn(segment, "/");
        if (span == 0)
            return "has an empty segment";
        if (span <= 2 && strspn(segment, ".") == span)
            return "has a '.' or '..' segment";
        segment += span + (segment[span] == '/');
    }
    return NULL;
}

enum rc path_check(const char *path, size_t max_bytes, struct err *err)
{
    size_t length = strlen(path);
    if (length > max_bytes) {
        err_set(err, RC_TOO_LARGE, "the path \"%.100s...\" has %zu bytes, and the limit is %zu", path, length,
                max_bytes);
        return err_hint(err, "Shorten the file's name or its folders' names.");
    }
    const char *why = path_objection(path, length);
    if (!why)
        return RC_OK;
    err_set(err, RC_BAD_PATH, "the path \"%s\" %s", path, why);
    return err_hint(err, "Name the file from the checkpoint's top folder, with '/' between folders: model.pt or "
                         "optimizer/rank0.pt.");
}

size_t path_longest_name(const char *path)
{
    size_t longest = 0;
    for (size_t span = 0; *path; path += span + (path[span] == '/')) {
        span = strcspn(path, "/");
        longest = max_u64(longest, span);
    }
    return longest;
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_strip_dot(const char *path)
{
    while (text_starts(path, "./"))
        path += 1 + strspn(path + 1, "/");
    return path;
}

bool names_are_of_a_series(const char *a, const char *b)
{
    static const char digits[] = "0123456789";
    while (*a && *b) {
        size_t in_a = strspn(a, digits);
        size_t in_b = strspn(b, digits);
        if ((!in_a || !in_b) && *a != *b)
            return false;
        a += in_a ? in_a : 1;
        b += in_b ? in_b : 1;
    }
    return *a == *b;
}
