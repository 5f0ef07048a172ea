/* What a failed download or a checkout without its large files leaves in place of a file: a pointer or a web page. */
#include <strings.h>

#include "common/text.h"
#include "server/formats/readers.h"

enum {
    HEAD_BYTES = 1024,
    MAX_POINTER_BYTES = 4096,
};

static const struct {
    const char *glob;
    const char *kind;
} pointers[] = {
    { "version https://git-lfs.github.com/spec/*", "lfs" },
    { "version https://hawser.github.com/spec/*", "lfs" },
    { "# xet version *", "xet" },
    { "/annex/objects/*", "annex" },
    { "*.git/annex/objects/*", "annex" },
    { "outs:*- *path: *", "dvc" },
    { "*\nouts:*- *path: *", "dvc" },
};

static const char *markup_kind(const char *text)
{
    static const char *const html_starts[] = {
        "<!doctype html", "<html", "<head", "<body", "<title", "<h1", "<script"
    };
    if (text[0] != '<')
        return NULL;
    for (size_t i = 0; i < COUNT_OF(html_starts); i++)
        if (strcasestr(text, html_starts[i]))
            return "html";
    return text_starts(text, "<?xml") || strncasecmp(text, "<error", strlen("<error")) == 0 ? "xml" : NULL;
}

bool read_stand_in(struct reading *reading)
{
    char head[HEAD_BYTES + 1] = { 0 };
    size_t length = min_u64(reading->source->size, HEAD_BYTES);
    if (!reading_fetch(reading, 0, head, length) || strlen(head) < length)
        return false;
    const char *text = head + text_bom_length(head);
    text += strspn(text, " \t\r\n");

    const char *kind = markup_kind(text);
    for (size_t i = 0; i < COUNT_OF(pointers) && !kind && reading->source->size <= MAX_POINTER_BYTES; i++)
        if (text_glob(pointers[i].glob, text))
            kind = pointers[i].kind;
    if (kind)
        reading_set(reading, "stand_in", kind);
    return kind != NULL;
}

void note_json_stand_in(struct reading *reading, const struct value *root)
{
    static const char *const error_keys[] = { "error",        "errors",        "error_code", "errorcode",  "error_msg",
                                              "errormessage", "error_message", "message",    "msg",        "detail",
                                              "fault",        "exception",     "statuscode", "status_code" };
    if (reading->source->size > 64 * KIB)
        return;
    if (root->container->count <= 6 && value_text(value_get(root, "hash")) && value_get(root, "file_size"))
        reading_set(reading, "stand_in", "xet");
    for (struct items items = { .of = root }; items_next(&items);)
        for (size_t i = 0; i < COUNT_OF(error_keys); i++)
            if (strcasecmp(items.key->text, error_keys[i]) == 0)
                reading_set(reading, "stand_in", "json_error");
}
