#include "server/api/save_query.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "server/registry/scores.h"

static enum rc read_query_metrics(struct request *req, json_t *metrics, struct err *err)
{
    size_t count = 0;
    const struct query_item *items = request_query_items(req, &count);
    for (const struct query_item *item = items; item < items + count; item++) {
        if (!text_starts(item->name, "m."))
            continue;
        /* In a query `+` means a space, but in 1e+03 it can only be a sign. */
        char *text = arena_strdup(req->arena, item->value);
        for (char *space = strchr(text, ' '); space && item->had_plus; space = strchr(space, ' '))
            *space = '+';
        double value = 0;
        if (!parse_double(text, &value)) {
            err_set(err, RC_BAD_REQUEST, "%s is '%s', which is not a number", item->name, item->value);
            return err_hint(err, "write it like 1.92, 3e-4 or nan, with a point for decimals; or leave it out");
        }
        json_object_set_new(metrics, item->name + strlen("m."), json_from_double(value));
    }
    return RC_OK;
}

enum rc api_save_marks(struct request *req, const struct body_marks *body, struct save_marks *out, struct err *err)
{
    const char *kind = body->kind ? body->kind : request_query(req, "kind");
    if (kind && !text_equal(kind, "regular") && !text_equal(kind, "crash") && !text_equal(kind, "extra")) {
        err_set(err, RC_BAD_REQUEST, "kind is '%s', but must be regular, crash or extra", kind);
        return err_hint(
            err,
            "use crash for a save made while failing, and extra for an average or an export; for a name of your own, "
            "use a tag");
    }
    *out = (struct save_marks){ .meta = body->meta,
                                .crash = text_equal(kind, "crash"),
                                .extra = text_equal(kind, "extra") };
    const struct strings lists[] = { request_query_all(req, "tag"), body->tags };
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < lists[list].count; i++)
            strings_add(req->arena, &out->tags, lists[list].items[i]);

    json_t *metrics = arena_json(req->arena, json_object());
    if (read_query_metrics(req, metrics, err))
        return err->code;
    json_object_update(metrics, body->metrics);
    return scores_from_json(req->arena, metrics, false, &out->metrics, err);
}

enum rc api_save_attempt(struct request *req, const char *in_body, const char **out, struct err *err)
{
    const char *in_query = request_query(req, "attempt");
    if (in_body && in_query && !text_equal(in_body, in_query)) {
        err_set(err, RC_BAD_REQUEST, "the query names attempt '%s' and the body '%s'", in_query, in_body);
        return err_hint(err, "name it once");
    }
    *out = in_body ? in_body : in_query;
    return RC_OK;
}

enum rc api_save_request(struct request *req, bool lists_all, struct save_request *out, struct err *err)
{
    *out = (struct save_request){
        .name = api_run_name(req), .attempt = request_query(req, "attempt"), .lists_all = lists_all, .check = true
    };
    bool draft = false;
    bool append = false;
    if (ref_parse(req->arena, request_param(req, "ref"), &out->ref, err) ||
        request_query_bool(req, "draft", &draft, err) || request_query_bool(req, "append", &append, err) ||
        request_query_bool(req, "replace", &out->replace, err) || request_query_bool(req, "check", &out->check, err) ||
        request_query_int(req, "files", 1, INT64_MAX, &out->file_count, err) ||
        api_save_marks(req, &(struct body_marks){ 0 }, &out->marks, err))
        return err->code;

    bool counted = !lists_all && out->file_count > 1;
    if (draft + append + counted > 1) {
        err_set(err, RC_BAD_REQUEST, "files=N, draft=1 and append=1 each say how the checkpoint completes");
        return err_hint(err, "use one of them; with draft=1, the count goes in the commit's \"files\"");
    }
    if (counted)
        out->mode = SAVE_COUNTED;
    else if (draft || append)
        out->mode = draft ? SAVE_DRAFT : SAVE_APPEND;
    return RC_OK;
}

/* Content-Digest and Repr-Digest hold a list such as `sha-512=:…:, sha-256=:BASE64:`. */
static enum rc parse_digest_field(struct arena *arena, const char *text, struct digest *out, struct err *err)
{
    static const char label[] = "sha-256=";
    struct strings members = strings_split(arena, text, ',');
    for (size_t i = 0; i < members.count; i++) {
        if (strncasecmp(members.items[i], label, strlen(label)) != 0)
            continue;
        const char *value = members.items[i] + strlen(label);
        value += *value == ':';
        size_t length = strcspn(value, ":;");
        AUTO_BUF struct buf bytes = { 0 };
        if (!base64_decode(&bytes, value, length) || bytes.length != DIGEST_BYTES)
            return digest_parse(arena_strndup(arena, value, length), out, err);
        memcpy(out->bytes, bytes.data, DIGEST_BYTES);
        return RC_OK;
    }
    return digest_parse(text, out, err);
}

static enum rc read_digest(struct request *req, const char *in_path, struct incoming *incoming, struct err *err)
{
    const struct {
        const char *name;
        const char *text;
    } places[] = {
        { "the path", in_path },
        { "sha256=", request_query(req, "sha256") },
        { "X-Checksum-Sha256", request_header(req, "X-Checksum-Sha256") },
        { "Repr-Digest", request_header(req, "Repr-Digest") },
        { "Content-Digest", request_header(req, "Content-Digest") },
    };
    const char *first = NULL;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        /* In a resumed upload, Content-Digest may be that of the rest alone: it counts only if there is no other. */
        if (!places[i].text || (first && incoming->offset && i == COUNT_OF(places) - 1))
            continue;
        struct digest *digest = ARENA_NEW(req->arena, struct digest, 1);
        if (parse_digest_field(req->arena, places[i].text, digest, err))
            return err_prefix(err, "in %s", places[i].name);
        if (first && !digest_equal(digest, incoming->digest)) {
            err_set(err, RC_BAD_DIGEST, "%s and %s give different digests", first, places[i].name);
            return err_hint(err, "give the file's SHA-256 once");
        }
        first = places[i].name;
        incoming->digest = digest;
    }
    return RC_OK;
}

/* `bytes FIRST-LAST/SIZE`, as `curl -C` sends it. */
static bool parse_content_range(struct arena *arena, const char *text, uint64_t numbers[3])
{
    static const char ends[] = "-/";
    if (strncasecmp(text, "bytes ", strlen("bytes ")) != 0)
        return false;
    text += strlen("bytes ");
    for (size_t i = 0; i < 3; i++) {
        const char *end = strchr(text, ends[i]);
        if (!end || !parse_u64(arena_strndup(arena, text, (size_t)(end - text)), &numbers[i]))
            return false;
        text = end + 1;
    }
    return numbers[2] <= INT64_MAX && numbers[0] <= numbers[2];
}

static enum rc read_range(struct request *req, struct incoming *incoming, struct err *err)
{
    const char *range = request_header(req, "Content-Range");
    uint64_t numbers[3];
    if (!range)
        return RC_OK;
    if (!parse_content_range(req->arena, range, numbers) || numbers[1] + 1 != numbers[2] ||
        (incoming->size != SIZE_UNKNOWN && incoming->size != numbers[2] - numbers[0])) {
        err_set(err, RC_BAD_REQUEST, "Content-Range is '%s', but must describe this body as the rest of the file",
                range);
        return err_hint(err,
                        "send bytes OFFSET-LAST/SIZE with everything from OFFSET on, as curl -C OFFSET -T FILE does");
    }
    incoming->offset = numbers[0];
    incoming->size = numbers[2];
    return RC_OK;
}

enum rc api_incoming(struct request *req, const char *in_path, struct incoming *out, struct err *err)
{
    *out = (struct incoming){ .size = request_body_size(req), .skippable = request_expects_continue(req) };
    if (read_range(req, out, err) || read_digest(req, in_path, out, err))
        return err->code;
    if (out->offset && !out->digest) {
        err_set(err, RC_DIGEST_REQUIRED, "an upload that starts at byte %" PRIu64 " needs the whole file's SHA-256",
                out->offset);
        return err_hint(err, "repeat the first request's sha256=, or send the file from the start");
    }
    return RC_OK;
}
