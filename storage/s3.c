/* The S3 driver: its settings, small objects, removal and listing. */
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "storage/aws_addresses.h"
#include "storage/s3_client.h"
#include "storage/s3_credentials.h"
#include "storage/thread_pool.h"

#define SCHEME "s3://"
#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define LETTERS_AND_DIGITS LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct download {
    struct buf *out;
    size_t start;
    size_t max_bytes;
};

static bool is_made_of(const char *text, const char *characters)
{
    return text[0] && text[strspn(text, characters)] == '\0';
}

static enum rc keep_body(void *context, const struct fetch_response *response, const void *bytes, size_t length,
                         struct err *err)
{
    (void)response;
    const struct download *download = context;
    if (length > download->max_bytes - (download->out->length - download->start))
        return err_set(err, RC_TOO_LARGE, "the stored object has more than %zu bytes", download->max_bytes);
    buf_add(download->out, bytes, length);
    return RC_OK;
}

static bool start_over(void *context)
{
    const struct download *download = context;
    buf_truncate(download->out, download->start);
    return true;
}

static enum rc s3_get(struct store *store, const char *key, size_t max_bytes, struct buf *out, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct download download = { .out = out, .start = out->length, .max_bytes = max_bytes };
    struct s3_request request = {
        .method = "GET",
        .key = key,
        .fetch = { .on_body = keep_body, .context = &download },
        .may_retry = start_over,
    };
    struct s3_reply reply;
    return s3_call((struct s3 *)store, arena, &request, &reply, err);
}

static enum rc send_small(struct store *store, const char *key, const void *bytes, size_t length, bool if_absent,
                          struct s3_reply *reply, struct arena *arena, struct err *err)
{
    struct s3_request request = {
        .method = "PUT",
        .key = key,
        .headers = { { "content-type", S3_CONTENT_TYPE }, { "if-none-match", if_absent ? "*" : NULL } },
        .makes_object = true,
        .fetch = { .body = length ? bytes : "", .body_length = length },
    };
    return s3_call((struct s3 *)store, arena, &request, reply, err);
}

/* RC_CONFLICT if the key holds other bytes, RC_NOT_FOUND if it is absent. */
static enum rc compare(struct store *store, const char *key, const void *bytes, size_t length, struct err *err)
{
    AUTO_BUF struct buf found = { 0 };
    enum rc rc = s3_get(store, key, length, &found, err);
    if (rc == RC_TOO_LARGE || (rc == RC_OK && (found.length != length || memcmp(buf_text(&found), bytes, length) != 0)))
        return store_err_exists(store, key, err);
    return rc;
}

/* Some services ignore If-None-Match and some refuse it, hence the look before and after. */
static enum rc put_exclusive(struct store *store, const char *key, const void *bytes, size_t length,
                             struct arena *arena, struct err *err)
{
    enum rc rc = compare(store, key, bytes, length, err);
    if (rc != RC_NOT_FOUND)
        return rc == RC_OK ? store_err_exists(store, key, err) : rc;
    err_clear(err);

    struct s3_reply reply;
    rc = send_small(store, key, bytes, length, true, &reply, arena, err);
    if (reply.response.status == 501)
        rc = send_small(store, key, bytes, length, false, &reply, arena, err);
    /* After a lost reply, what stands in the way may be our own first try. */
    if (rc != RC_OK && reply.response.status != 412)
        return rc;
    err_clear(err);
    return compare(store, key, bytes, length, err);
}

static enum rc s3_put(struct store *store, const char *key, const void *bytes, size_t length, bool exclusive,
                      struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct s3_reply reply;
    return exclusive ? put_exclusive(store, key, bytes, length, arena, err)
                     : send_small(store, key, bytes, length, false, &reply, arena, err);
}

static enum rc s3_remove(struct store *store, const char *key, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct s3_reply reply;
    enum rc rc =
        s3_call((struct s3 *)store, arena, &(struct s3_request){ .method = "DELETE", .key = key }, &reply, err);
    if (rc != RC_NOT_FOUND)
        return rc;
    err_clear(err);
    return RC_OK;
}

static enum rc visit_page(const struct s3 *s3, const struct xml *page, store_visit_fn *visit, void *context,
                          struct err *err)
{
    for (const struct xml *item = page->children; item; item = item->next) {
        if (!text_equal(item->name, "Contents"))
            continue;
        const char *key = xml_text(item, "Key");
        const char *size = xml_text(item, "Size");
        const char *modified = xml_text(item, "LastModified");
        struct store_entry entry = { 0 };
        if (!key || !text_starts(key, s3->prefix) || !size || !parse_u64(size, &entry.size) || !modified ||
            !clock_parse(modified, &entry.modified_us))
            return err_set(err, RC_IO, "S3 sent a listing of %s that makes no sense", s3->store.address);
        entry.key = key + strlen(s3->prefix);
        /* Consoles make an empty object for each folder. */
        if (!text_ends(key, "/") && visit(context, &entry, err))
            return err->code;
    }
    return RC_OK;
}

static enum rc s3_list(struct store *store, const char *prefix, store_visit_fn *visit, void *context, struct err *err)
{
    struct s3 *s3 = (struct s3 *)store;
    AUTO_FREE char *full_prefix = xasprintf("%s%s", s3->prefix, prefix);
    AUTO_FREE char *token = NULL;
    for (;;) {
        AUTO_ARENA struct arena *arena = arena_new();
        struct s3_request request = {
            .method = "GET",
            .query = { { "list-type", "2" }, { "prefix", full_prefix }, { "continuation-token", token } },
            .result_name = "ListBucketResult",
        };
        struct s3_reply reply;
        if (s3_call(s3, arena, &request, &reply, err) || visit_page(s3, reply.xml, visit, context, err))
            return err->code;
        if (!text_equal(xml_text(reply.xml, "IsTruncated"), "true"))
            return RC_OK;
        const char *next = xml_text(reply.xml, "NextContinuationToken");
        if (!next || !next[0] || text_equal(next, token))
            return err_set(err, RC_IO, "S3 cut a listing of %s short, and did not say how to go on", store->address);
        free(token);
        token = xstrdup(next);
    }
}

static void s3_free(struct store *store)
{
    struct s3 *s3 = (struct s3 *)store;
    thread_pool_free(s3->part_senders);
    s3_credentials_free(s3->credentials);
    arena_free(s3->arena);
    free(s3);
}

static const struct store_ops s3_ops = {
    .begin = s3_begin,
    .advance = s3_advance,
    .commit = s3_commit,
    .writer_free = s3_writer_free,
    .open = s3_open,
    .stream = s3_stream,
    .put = s3_put,
    .get = s3_get,
    .remove = s3_remove,
    .discard_staged = s3_discard_staged,
    .list = s3_list,
    .free = s3_free,
};

static enum rc set_address(struct s3 *s3, const char *address, const char **out_bucket, struct err *err)
{
    struct strings segments = { 0 };
    if (text_starts(address, SCHEME) && address[strlen(SCHEME)] != '/')
        segments = strings_split(s3->arena, address + strlen(SCHEME), '/');
    /* The address is not echoed: someone may have put a secret in it. */
    if (segments.count == 0 || !is_made_of(segments.items[0], LETTERS_AND_DIGITS ".-_")) {
        err_set(err, RC_BAD_REQUEST, "the store's address does not name a bucket");
        return err_hint(err, "Write s3://BUCKET or s3://BUCKET/PREFIX. The service's URL goes in --s3-endpoint.");
    }
    s3->prefix = "";
    s3->store.address = arena_printf(s3->arena, SCHEME "%s", segments.items[0]);
    for (size_t i = 1; i < segments.count; i++) {
        const char *segment = segments.items[i];
        size_t length = strlen(segment);
        if (is_made_of(segment, ".") || !text_is_utf8(segment, length) || text_has_control(segment, length))
            return err_set(err, RC_BAD_REQUEST, "the store's prefix holds `.`, `..` or something that is not text");
        s3->prefix = arena_printf(s3->arena, "%s%s/", s3->prefix, segment);
        s3->store.address = arena_printf(s3->arena, "%s/%s", s3->store.address, segment);
    }
    *out_bucket = segments.items[0];
    return RC_OK;
}

static enum rc set_endpoint(struct s3 *s3, const struct s3_config *config, const char *bucket, struct err *err)
{
    const char *endpoint = config->endpoint ? config->endpoint : aws_service_url(s3->arena, "s3", s3->region);
    const char *scheme = text_starts(endpoint, "http://") ? "http://" : "https://";
    const char *rest = text_starts(endpoint, scheme) ? endpoint + strlen(scheme) : "";
    const char *host = arena_strndup(s3->arena, rest, strlen(rest) - text_ends(rest, "/"));
    if (!is_made_of(host, LETTERS_AND_DIGITS ".-_:[]")) {
        err_set(err, RC_BAD_REQUEST, "the S3 endpoint is not of the form https://HOST or http://HOST:PORT");
        return err_hint(err, "Give --s3-endpoint no path and no user. The bucket goes in --store.");
    }
    /* A dot in the bucket's name would not match AWS's certificate. */
    bool by_host =
        config->addressing == S3_ADDRESS_VIRTUAL ||
        (config->addressing == S3_ADDRESS_AUTO && !config->endpoint && is_made_of(bucket, LOWER_AND_DIGITS "-"));
    s3->host = by_host ? arena_printf(s3->arena, "%s.%s", bucket, host) : host;
    s3->bucket_path = by_host ? "" : arena_printf(s3->arena, "/%s", bucket);
    s3->origin = arena_printf(s3->arena, "%s%s", scheme, s3->host);
    return RC_OK;
}

static enum rc check_values(const struct s3_config *config, struct err *err)
{
    if (!is_made_of(config->region, LETTERS_AND_DIGITS "-_")) {
        err_set(err, RC_BAD_REQUEST, "'%s' is not an S3 region", config->region);
        return err_hint(err, "Give one such as --s3-region us-east-1.");
    }
    if (config->kms_key && !(config->encryption && text_starts(config->encryption, "aws:kms"))) {
        err_set(err, RC_BAD_REQUEST, "a KMS key is given, but the encryption is not by KMS");
        return err_hint(err, "Add --s3-encryption aws:kms, or leave --s3-kms-key out.");
    }
    if (config->kms_key && !s3_is_word(config->kms_key)) {
        err_set(err, RC_BAD_REQUEST, "the KMS key's name holds a space or a control character");
        return err_hint(err, "Write --s3-kms-key arn:aws:kms:REGION:ACCOUNT:key/ID.");
    }
    if (config->part_bytes && (config->part_bytes < 5 * MIB || config->part_bytes > 5 * GIB)) {
        err_set(err, RC_BAD_REQUEST, "S3 takes parts of 5 MiB to 5 GiB");
        return err_hint(err, "Give a size such as --s3-part-size 64MiB, or 0 to leave the choice to ckptd.");
    }
    return RC_OK;
}

static enum rc s3_new(const struct s3_config *config, struct s3 **out, struct err *err)
{
    if (check_values(config, err))
        return err->code;
    struct s3 *s3 = xcalloc(1, sizeof *s3);
    s3->store.ops = &s3_ops;
    s3->arena = arena_new();
    s3->region = arena_strdup(s3->arena, config->region);
    s3->checksum = config->checksum;
    s3->encryption = arena_strdup(s3->arena, config->encryption);
    s3->kms_key = arena_strdup(s3->arena, config->kms_key);
    s3->part_bytes = config->part_bytes;
    s3->retry_ms = config->retry_ms;
    s3->stall_ms = config->stall_ms;
    s3->part_senders = thread_pool_new(config->part_slots);
    const char *bucket = "";
    if (set_address(s3, config->address, &bucket, err) || set_endpoint(s3, config, bucket, err) ||
        s3_credentials_open(config, &s3->credentials, err)) {
        s3_free(&s3->store);
        return err->code;
    }
    *out = s3;
    return RC_OK;
}

enum rc s3_config_check(const struct s3_config *config, struct err *err)
{
    struct s3 *s3 = NULL;
    if (s3_new(config, &s3, err))
        return err->code;
    s3_free(&s3->store);
    return RC_OK;
}

enum rc store_open_s3(const struct s3_config *config, struct store **out, struct err *err)
{
    struct s3 *s3 = NULL;
    if (s3_new(config, &s3, err))
        return err->code;
    if (s3_credentials_start(s3->credentials, err)) {
        s3_free(&s3->store);
        return err->code;
    }
    *out = &s3->store;
    return RC_OK;
}
