/* POST …/preupload/{revision}: a client names its files, and learns how to send each. */
#include <string.h>

#include "common/names.h"
#include "server/hub/gitignore.h"
#include "server/hub/writes.h"
#include "server/registry/file_set.h"

enum {
    MOST_FILES = 1000,
    GITIGNORE_MAX_BYTES = 64 << 10,
    /* A client holds these in memory, a third larger, until its commit. */
    REGULAR_MAX_BYTES = 1 << 20,
};

/* Small text goes in the commit itself. */
static bool is_regular(const json_t *item, uint64_t size)
{
    const char *sample = json_member_text(item, "sample");
    AUTO_BUF struct buf start = { 0 };
    return size <= REGULAR_MAX_BYTES && sample && base64_decode(&start, sample, strlen(sample)) &&
           !memchr(buf_text(&start), 0, start.length);
}

static enum rc refuse_body(struct err *err)
{
    err_set(err, RC_BAD_REQUEST,
            "a preupload has up to %d files, each with a path and a size, and up to %d bytes of gitIgnore", MOST_FILES,
            GITIGNORE_MAX_BYTES);
    return err_hint(err, "Send {\"files\": [{\"path\": \"model.safetensors\", \"size\": 1024}]}.");
}

/* No reply has an `oid`: a client would leave such a file out of its commit, and the push would wait for it. */
enum rc hub_preupload(struct request *req, struct err *err)
{
    struct hub_write *write = NULL;
    json_t *body = NULL;
    if (hub_write_begin(req, &write, err) || request_json(req, &body, err))
        return err->code;
    const json_t *list = json_object_get(body, "files");
    const char *gitignore = json_member_text(body, "gitIgnore");
    if (!json_is_array(list) || json_array_size(list) > MOST_FILES ||
        (gitignore && strlen(gitignore) > GITIGNORE_MAX_BYTES))
        return refuse_body(err);
    const struct strings rules = gitignore_parse(req->arena, gitignore ? gitignore : "");

    struct files files = { 0 };
    AUTO_JSON json_t *answers = json_array();
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const json_t *size = json_object_get(item, "size");
        const struct file file = { .path = json_member_text(item, "path"), .size = (uint64_t)json_integer_value(size) };
        if (!file.path || !json_is_integer(size) || json_integer_value(size) < 0)
            return refuse_body(err);
        if (path_check(file.path, write->call.registry->max_path_bytes, err))
            return err->code;
        bool is_ignored = gitignore_matches(&rules, file.path);
        if (!is_ignored)
            file_set_add(req->arena, &files, file);
        json_array_append_new(answers,
                              json_pack("{s:s, s:s, s:b}", "path", file.path, "uploadMode",
                                        is_regular(item, file.size) ? "regular" : "lfs", "shouldIgnore", is_ignored));
    }
    if (push_announce(&write->call, write->target, &files, json_array_size(list), err))
        return err->code;
    return reply_json(req, 200, json_pack("{s:O}", "files", answers));
}
