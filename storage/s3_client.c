#include "storage/s3_client.h"

#include <string.h>

#include "common/clock.h"
#include "common/digest.h"
#include "common/log.h"
#include "common/stats.h"
#include "storage/s3_credentials.h"

enum {
    CONNECT_TIMEOUT_MS = 5000,
    FIRST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 2000,
    /* However short the time for retries: a kept connection that the service has closed costs one try. */
    LEAST_TRIES = 2,
    OWN_HEADERS = 6,
};

STAT_COUNTER(requests, "ckptd_s3_requests_total", "Requests sent to S3, retries included.");
STAT_COUNTER(retries, "ckptd_s3_retries_total", "Requests to S3 that repeated a failed one.");
STAT_COUNTER(outages, "ckptd_s3_exhausted_total", "Requests to S3 that still failed after all retries.");

static const char *const TRANSIENT_CODES[] = {
    "InternalError",
    "SlowDown",
    "ServiceUnavailable",
    "RequestTimeout",
    "OperationAborted",
    "IncompleteBody",
    "ConditionalRequestConflict",
    "ExpiredToken",
    "KMS.ThrottlingException",
    /* The body changed on its way. */
    "BadDigest",
    "InvalidDigest",
    "XAmzContentSHA256Mismatch",
    "XAmzContentChecksumMismatch",
};

/* Keys can end before their time by our clock, and services differ in what they then say. */
static const char *const STALE_KEY_CODES[] = { "ExpiredToken", "InvalidToken", "InvalidTokenId", "InvalidAccessKeyId",
                                               "TokenRefreshRequired" };

static const char *const FULL_CODES[] = { "QuotaExceeded", "XMinioStorageFull", "XMinioAdminBucketQuotaExceeded" };

static const struct {
    const char *code;
    const char *hint;
} HINTS[] = {
    { "NoSuchBucket", "Create the bucket first, or correct --store." },
    { "InvalidAccessKeyId", "Check --s3-endpoint, and AWS_ACCESS_KEY_ID or the profile's key, which takes no quotes." },
    { "SignatureDoesNotMatch", "Check AWS_SECRET_ACCESS_KEY or the profile's secret key, which takes no quotes." },
    { "ExpiredToken", "Renew the session token; one in AWS_SHARED_CREDENTIALS_FILE needs no restart. For a role, the "
                      "log says why it was not renewed." },
    { "RequestTimeTooSkewed", "Set this machine's clock." },
    { "AuthorizationHeaderMalformed", "Set --s3-region to the bucket's region." },
    { "PermanentRedirect", "Set --s3-region to the bucket's region." },
    { "AccessDenied", "The key needs s3:GetObject, PutObject, DeleteObject, AbortMultipartUpload, ListBucket and "
                      "ListBucketMultipartUploads. With SSE-KMS it needs kms:GenerateDataKey and kms:Decrypt, and the "
                      "bucket's policy may demand --s3-encryption and --s3-kms-key." },
    { "KMS.NotFoundException", "Give --s3-kms-key the ARN of a key in the bucket's region." },
    { "KMS.DisabledException", "Enable the KMS key again." },
    { "InvalidPart", "For a service that wants all parts equal, such as Cloudflare R2, set --s3-part-size." },
    { "NotImplemented", "For a service without CRC-32 checksums, use --s3-checksum sha256." },
};

static bool is_among(const char *code, const char *const *codes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(code, codes[i]) == 0)
            return true;
    return false;
}

static const char *path_of(const struct s3 *s3, struct arena *arena, const char *key)
{
    if (!key)
        return s3->bucket_path[0] ? s3->bucket_path : "/";
    return arena_printf(arena, "%s/%s%s", s3->bucket_path, percent_encode(arena, s3->prefix, true), key);
}

/* Appends those of `more` that have a value, and returns the new count. */
static size_t add_headers(struct sigv4_pair *headers, size_t count, const struct sigv4_pair *more)
{
    for (; more->name; more++)
        if (more->value)
            headers[count++] = *more;
    return count;
}

static struct fetch_request sign(const struct s3 *s3, struct arena *arena, const struct s3_request *request,
                                 const struct s3_keys *keys)
{
    char stamp[SIGV4_STAMP_SIZE];
    const struct sigv4_pair own[OWN_HEADERS + 1] = {
        { "host", s3->host },
        { "x-amz-date", sigv4_stamp(clock_unix_us(), stamp) },
        { "x-amz-content-sha256", request->payload_hash },
        { "x-amz-security-token", keys->session_token },
        { "x-amz-server-side-encryption", request->makes_object ? s3->encryption : NULL },
        { "x-amz-server-side-encryption-aws-kms-key-id", request->makes_object ? s3->kms_key : NULL },
    };
    struct sigv4_pair headers[OWN_HEADERS + S3_MAX_PAIRS + 1] = { 0 };
    size_t count = add_headers(headers, add_headers(headers, 0, own), request->headers);

    struct sigv4_request signing = {
        .method = request->method,
        .path = path_of(s3, arena, request->key),
        .query = sigv4_query(arena, request->query),
        .headers = headers,
        .payload_hash = request->payload_hash,
        .stamp = stamp,
        .region = s3->region,
        .access_key = keys->access_key,
        .secret_key = keys->secret_key,
    };
    struct fetch_request sent = request->fetch;
    sent.method = request->method;
    sent.url = arena_printf(arena, "%s%s%s%s", s3->origin, signing.path, signing.query[0] ? "?" : "", signing.query);
    sent.connect_timeout_ms = CONNECT_TIMEOUT_MS;
    if (!sent.stall_timeout_ms)
        sent.stall_timeout_ms = s3->stall_ms;
    for (size_t i = 0; i < count; i++)
        strings_add(arena, &sent.headers, arena_printf(arena, "%s: %s", headers[i].name, headers[i].value));
    strings_add(arena, &sent.headers, arena_printf(arena, "authorization: %s", sigv4_authorization(arena, &signing)));
    return sent;
}

static enum rc explain_refusal(const struct s3 *s3, const struct s3_request *request, struct s3_reply *reply,
                               struct err *err)
{
    unsigned status = reply->response.status;
    const char *code = xml_text(reply->xml, "Code");
    const char *message = xml_text(reply->xml, "Message");
    reply->error_code = code ? code : "";
    /* A bare 404 may come from a proxy or a missing bucket, and must not be taken for a lost object. */
    if (status == 404 && request->key && text_equal(code, "NoSuchKey"))
        return store_err_absent(&s3->store, request->key, err);

    bool full = status == 507 || is_among(reply->error_code, FULL_CODES, COUNT_OF(FULL_CODES));
    reply->transient = !full && (status == 200 || status == 408 || status == 429 || (status >= 500 && status != 501) ||
                                 is_among(reply->error_code, TRANSIENT_CODES, COUNT_OF(TRANSIENT_CODES)));
    if (full) {
        err_set(err, RC_NO_SPACE, "the S3 store is full (%s)", reply->error_code);
        return err_hint(err, "Make room in the bucket, or raise its quota, and send again.");
    }
    err_set(err, RC_IO, "S3 %s %s/%s: status %u %s: %s", request->method, s3->store.address,
            request->key ? request->key : "", status, reply->error_code, message ? message : "no explanation");
    for (size_t i = 0; i < COUNT_OF(HINTS); i++)
        if (text_equal(code, HINTS[i].code))
            err_hint(err, "%s", HINTS[i].hint);
    return err->code;
}

static enum rc try_once(struct s3 *s3, struct arena *arena, const struct s3_request *request,
                        const struct s3_keys *keys, struct s3_reply *reply, struct err *err)
{
    *reply = (struct s3_reply){ .error_code = "", .tries = reply->tries + 1 };
    stat_add(&requests, 1);
    struct fetch_request sent = sign(s3, arena, request, keys);
    if (fetch(arena, &sent, &reply->response, err)) {
        reply->transient = err->code == RC_NETWORK;
        if (!reply->transient)
            return err->code;
        err_set(err, RC_IO, "S3: %s", err->message);
        return err_hint(err, "Check --s3-endpoint, and that the service is up.");
    }
    bool success = reply->response.status >= 200 && reply->response.status < 300;
    if (success && !request->result_name)
        return RC_OK;
    /* A 200 is sent before slow work ends, so its body may hold an error, or stop short. */
    reply->xml = xml_parse(arena, reply->response.body, reply->response.body_length);
    if (success && reply->xml && text_equal(reply->xml->name, request->result_name))
        return RC_OK;
    return explain_refusal(s3, request, reply, err);
}

static bool keys_rotated(struct s3 *s3, struct arena *arena, const struct s3_keys *used)
{
    struct s3_keys now = s3_credentials_get(s3->credentials, arena);
    return !s3_keys_equal(&now, used);
}

static void note_exhausted(struct s3 *s3, const struct err *err)
{
    stat_add(&outages, 1);
    if (!atomic_exchange(&s3->away, true))
        log_warn("the S3 store is not answering: %s", err->message);
}

static void note_answered(struct s3 *s3)
{
    if (atomic_load(&s3->away) && atomic_exchange(&s3->away, false))
        log_info("the S3 store is answering again");
}

enum rc s3_call(struct s3 *s3, struct arena *arena, const struct s3_request *request, struct s3_reply *reply,
                struct err *err)
{
    *reply = (struct s3_reply){ .error_code = "" };
    char hash[DIGEST_HEX_SIZE];
    struct s3_request own = *request;
    if (!own.payload_hash) {
        struct digest digest = digest_of(own.fetch.body ? own.fetch.body : "", own.fetch.body_length);
        own.payload_hash = digest_hex(&digest, hash);
    }

    int64_t started_ms = clock_monotonic_ms();
    int64_t deadline_ms = 0;
    for (;;) {
        struct s3_keys keys = s3_credentials_get(s3->credentials, arena);
        enum rc rc = try_once(s3, arena, &own, &keys, reply, err);
        if (is_among(reply->error_code, STALE_KEY_CODES, COUNT_OF(STALE_KEY_CODES)))
            reply->transient |= s3_credentials_refused(s3->credentials, &keys);
        if (!reply->transient && (rc != RC_IO || !keys_rotated(s3, arena, &keys))) {
            if (reply->response.status)
                note_answered(s3);
            return rc;
        }
        if (own.may_retry && !own.may_retry(own.fetch.context))
            return rc;
        int64_t now_ms = clock_monotonic_ms();
        bool away = atomic_load(&s3->away);
        if (reply->tries == 1)
            deadline_ms = now_ms + (away ? 0 : s3->retry_ms);
        bool tried_enough = reply->tries >= LEAST_TRIES || (away && now_ms - started_ms >= CONNECT_TIMEOUT_MS);
        if (tried_enough && now_ms >= deadline_ms) {
            note_exhausted(s3, err);
            return rc;
        }
        log_debug("trying again: %s", err->message);
        stat_add(&retries, 1);
        err_clear(err);
        clock_sleep_ms(clock_backoff_ms(reply->tries, FIRST_PAUSE_MS, LONGEST_PAUSE_MS));
    }
}
