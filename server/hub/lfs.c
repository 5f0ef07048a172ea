/* Git LFS's basic transfer: a client asks which files are wanted, and sends each in one PUT. */
#include "server/hub/writes.h"

enum {
    MOST_OBJECTS = 1000
};

static enum rc answer_object(struct request *req, struct hub_write *write, const json_t *object, const char *ticket,
                             json_t *answers, struct err *err)
{
    const char *oid = json_member_text(object, "oid");
    struct digest digest;
    struct blob stored;
    uint64_t offset = 0;
    if (digest_parse(oid ? oid : "", &digest, err) ||
        upload_status(&write->call, write->target.name.project, &digest, &stored, &offset, err) ||
        blobs_probe(write->call.registry->blobs, &stored, 1, err))
        return err->code;
    json_t *answer = json_pack("{s:s, s:I}", "oid", oid, "size", json_integer_value(json_object_get(object, "size")));
    json_array_append_new(answers, answer);
    /* In the query, which the log leaves out. */
    const char *href =
        arena_printf(req->arena, "%s" LFS_PATH "/%s?ticket=%s", req->base_url, DIGEST_HEX(&digest), ticket);
    if (!stored.id)
        json_object_set_new(answer, "actions", json_pack("{s:{s:s}}", "upload", "href", href));
    return RC_OK;
}

enum rc hub_lfs_batch(struct request *req, struct err *err)
{
    struct hub_write *write = NULL;
    json_t *body = NULL;
    if (hub_write_begin(req, &write, err) || request_json(req, &body, err))
        return err->code;
    const json_t *objects = json_object_get(body, "objects");
    if (!text_equal(json_member_text(body, "operation"), "upload") || json_array_size(objects) > MOST_OBJECTS) {
        err_set(err, RC_BAD_REQUEST, "an LFS batch here is an upload of up to %d objects", MOST_OBJECTS);
        return err_hint(err, "Download files with `hf download`: this server does not speak git.");
    }
    const char *ticket = NULL;
    AUTO_JSON json_t *answers = json_array();
    if (ticket_issue(&write->call, write->target.name, &ticket, err))
        return err->code;
    for (size_t i = 0; i < json_array_size(objects); i++)
        if (answer_object(req, write, json_array_get(objects, i), ticket, answers, err))
            return err->code;
    return reply_json(req, 200, json_pack("{s:s, s:O}", "transfer", "basic", "objects", answers));
}

enum rc hub_lfs_begin(struct request *req, struct err *err)
{
    struct hub_write *write = NULL;
    struct digest digest;
    struct upload *upload = NULL;
    const struct incoming incoming = { .digest = &digest, .size = request_body_size(req) };
    if (hub_write_redeem(req, request_query(req, "ticket"), &write, err) ||
        digest_parse(request_param(req, "oid"), &digest, err) ||
        upload_begin_pushed(&write->call, write->target.name.project, &incoming, &upload, err))
        return err->code;
    write->state = upload;
    return RC_OK;
}

enum rc hub_lfs_chunk(struct request *req, const void *bytes, size_t length, struct err *err)
{
    struct hub_write *write = hub_write_of(req);
    return hub_write_goes_on(write, err) ? err->code : upload_write(write->state, bytes, length, err);
}

enum rc hub_lfs_end(struct request *req, struct err *err)
{
    struct blob blob;
    bool repeat = false;
    return upload_finish_blob(hub_write_of(req)->state, &blob, &repeat, err) ? err->code : reply_empty(req, 200);
}
