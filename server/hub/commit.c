/* POST …/commit/{revision}: a line of JSON for the header, and one for each change. Small files come inside their
 * lines, and are stored as they arrive, so only one line is held at a time. */
#include <stdlib.h>
#include <string.h>

#include "common/json_scan.h"
#include "server/hub/writes.h"
#include "server/registry/file_set.h"

enum {
    LINE_MAX_BYTES = 16 << 20,
    /* What a change takes until its commit is done, besides its path. */
    CHANGE_BYTES = 1500,
};

struct reading {
    struct hub_commit commit;
    struct buf line;
    uint64_t held_bytes;
};

static void end_reading(void *reading)
{
    buf_free(&((struct reading *)reading)->line);
}

enum rc hub_commit_begin(struct request *req, struct err *err)
{
    struct hub_write *write = NULL;
    struct run run;
    const char *branch = NULL;
    if (hub_write_begin(req, &write, err) || push_check(&write->call, write->target, &run, &branch, err))
        return err->code;
    write->ticket.run_id = run.id;
    write->state = ARENA_NEW(req->arena, struct reading, 1);
    arena_defer(req->arena, end_reading, write->state);
    return RC_OK;
}

static enum rc refuse_line(const char *fault, struct err *err)
{
    err_set(err, RC_BAD_REQUEST, "a line of the commit %s", fault);
    return err_hint(err, "Send a header with a summary, and then file, lfsFile, deletedFile or deletedFolder lines.");
}

static enum rc store_content(struct hub_write *write, struct arena *scratch, const json_t *value, struct file *out,
                             struct err *err)
{
    const char *content = json_member_text(value, "content");
    const char *encoding = json_member_text(value, "encoding");
    AUTO_BUF struct buf bytes = { 0 };
    if (content && (!encoding || text_equal(encoding, "utf-8")))
        buf_puts(&bytes, content);
    else if (!content || !text_equal(encoding, "base64") || !base64_decode(&bytes, content, strlen(content)))
        return refuse_line("has no content in base64", err);
    out->digest = digest_of(buf_text(&bytes), bytes.length);
    out->size = bytes.length;

    struct call call = write->call;
    call.sql.arena = scratch;
    const struct incoming incoming = { .digest = &out->digest, .size = out->size, .skippable = true };
    struct upload *upload = NULL;
    struct blob blob;
    bool repeat = false;
    if (hub_write_goes_on(write, err) ||
        upload_begin_pushed(&call, write->target.name.project, &incoming, &upload, err) ||
        (upload_needs_body(upload) && upload_write(upload, bytes.data, bytes.length, err)))
        return err->code;
    return upload_finish_blob(upload, &blob, &repeat, err);
}

/* A copy states no size. */
static enum rc read_pointer(const json_t *value, struct change *out, struct err *err)
{
    const json_t *size = json_object_get(value, "size");
    const char *oid = json_member_text(value, "oid");
    out->kind = json_is_integer(size) ? CHANGE_PUT : CHANGE_COPY;
    out->file.size = json_is_integer(size) ? (uint64_t)json_integer_value(size) : SIZE_UNKNOWN;
    return digest_parse(oid ? oid : "", &out->file.digest, err);
}

static enum rc read_change(struct hub_write *write, struct arena *scratch, const char *key, const json_t *value,
                           struct change *out, struct err *err)
{
    struct arena *arena = write->call.sql.arena;
    const char *path = json_member_text(value, "path");
    if (!path)
        return refuse_line("has no path", err);
    bool is_folder = text_equal(key, "deletedFolder");
    out->file.path = arena_strndup(arena, path, strlen(path) - (is_folder && text_ends(path, "/")));
    out->kind = is_folder ? CHANGE_DELETE_FOLDER : text_equal(key, "deletedFile") ? CHANGE_DELETE_FILE : CHANGE_PUT;
    if (out->kind != CHANGE_PUT)
        return RC_OK;
    if (text_equal(key, "file"))
        return store_content(write, scratch, value, &out->file, err);
    return text_equal(key, "lfsFile") ? read_pointer(value, out, err) : refuse_line("has an unknown key", err);
}

static enum rc read_line(struct request *req, struct hub_write *write, struct err *err)
{
    struct reading *reading = write->state;
    struct hub_commit *commit = &reading->commit;
    const char *text = buf_text(&reading->line);
    AUTO_ARENA struct arena *scratch = arena_new();
    AUTO_JSON json_t *line = NULL;
    if (strspn(text, " \t\r") == reading->line.length)
        return RC_OK;
    if (request_claim_memory(
            req, reading->held_bytes + 2 * reading->line.length + json_parse_cost(text, reading->line.length), err) ||
        json_parse(text, reading->line.length, JSON_DEFAULT_MAX_DEPTH, &line, err))
        return err->code;
    const char *key = json_member_text(line, "key");
    const json_t *value = json_object_get(line, "value");
    if (!commit->header.summary) {
        commit->header = (struct commit_header){ arena_strdup(req->arena, json_member_text(value, "summary")),
                                                 arena_strdup(req->arena, json_member_text(value, "description")),
                                                 arena_strdup(req->arena, json_member_text(value, "parentCommit")) };
        return text_equal(key, "header") && commit->header.summary ? RC_OK
                                                                   : refuse_line("comes before the header", err);
    }
    /* A push may delete each old file and bring as many new ones. */
    struct change change = { 0 };
    if (file_set_check_count(write->call.registry, commit->count / 2 + 1, err) ||
        read_change(write, scratch, key, value, &change, err))
        return err->code;
    reading->held_bytes += CHANGE_BYTES + 4 * strlen(change.file.path);
    commit->changes = arena_grow(req->arena, commit->changes, commit->count, sizeof change);
    commit->changes[commit->count++] = change;
    return RC_OK;
}

enum rc hub_commit_chunk(struct request *req, const void *bytes, size_t length, struct err *err)
{
    struct hub_write *write = hub_write_of(req);
    struct reading *reading = write->state;
    for (const char *at = bytes, *end = at + length; at < end;) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        size_t part = (size_t)((line_end ? line_end : end) - at);
        if (reading->line.length + part > LINE_MAX_BYTES) {
            err_set(err, RC_TOO_LARGE, "a line of a commit is limited to %d bytes", LINE_MAX_BYTES);
            return err_hint(err, "Send a large file as its preupload says, through LFS or Xet.");
        }
        if (request_claim_memory(req, reading->held_bytes + 2 * (reading->line.length + part), err))
            return err->code;
        buf_add(&reading->line, at, part);
        at += part + (line_end != NULL);
        if (line_end && read_line(req, write, err))
            return err->code;
        if (line_end)
            buf_truncate(&reading->line, 0);
    }
    return RC_OK;
}

enum rc hub_commit_end(struct request *req, struct err *err)
{
    struct hub_write *write = hub_write_of(req);
    struct reading *reading = write->state;
    const struct run_name name = write->target.name;
    const char *id = NULL;
    if (read_line(req, write, err))
        return err->code;
    if (!reading->commit.header.summary)
        return refuse_line("is missing: the header", err);
    if (request_claim_disk(req, reading->held_bytes, err) ||
        push_commit(&write->call, write->target, &reading->commit, &id, err))
        return err->code;
    hub_drop_used_xorbs(write);
    return reply_json(req, 200,
                      json_pack("{s:b, s:s, s:s}", "success", true, "commitOid", id, "commitUrl",
                                arena_printf(req->arena, "%s/%s/commit/%s", name.project, name.run, id)));
}
