#include "storage/sigv4.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/digest.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

enum {
    DATE_LENGTH = sizeof "20130524" - 1
};

char *sigv4_stamp(int64_t unix_us, char out[SIGV4_STAMP_SIZE])
{
    time_t seconds = (time_t)(unix_us / 1000000);
    struct tm parts;
    (void)strftime(out, SIGV4_STAMP_SIZE, "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &parts));
    return out;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct sigv4_pair *)a)->name, ((const struct sigv4_pair *)b)->name);
}

static struct sigv4_pair *sorted_copy(struct arena *arena, const struct sigv4_pair *pairs)
{
    size_t count = 0;
    while (pairs[count].name)
        count++;
    struct sigv4_pair *copy = ARENA_NEW(arena, struct sigv4_pair, count + 1);
    memcpy(copy, pairs, count * sizeof *copy);
    qsort(copy, count, sizeof *copy, compare_names);
    return copy;
}

const char *sigv4_query(struct arena *arena, const struct sigv4_pair *pairs)
{
    AUTO_BUF struct buf text = { 0 };
    for (const struct sigv4_pair *pair = sorted_copy(arena, pairs); pair->name; pair++)
        if (pair->value)
            buf_printf(&text, "%s%s=%s", text.length ? "&" : "", percent_encode(arena, pair->name, false),
                       percent_encode(arena, pair->value, false));
    return arena_strdup(arena, buf_text(&text));
}

static struct digest hmac(const void *key, size_t key_length, const char *text)
{
    struct digest out;
    if (!HMAC(EVP_sha256(), key, (int)key_length, (const unsigned char *)text, strlen(text), out.bytes, NULL))
        abort(); /* out of memory */
    return out;
}

static struct digest sign(struct arena *arena, const struct sigv4_request *request, const char *date, const char *text)
{
    const char *secret = arena_printf(arena, "AWS4%s", request->secret_key);
    struct digest key = hmac(secret, strlen(secret), date);
    const char *steps[] = { request->region, "s3", "aws4_request", text };
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        key = hmac(key.bytes, sizeof key.bytes, steps[i]);
    return key;
}

const char *sigv4_authorization(struct arena *arena, const struct sigv4_request *request)
{
    AUTO_BUF struct buf names = { 0 };
    AUTO_BUF struct buf canonical = { 0 };
    buf_printf(&canonical, "%s\n%s\n%s\n", request->method, request->path, request->query);
    for (const struct sigv4_pair *header = sorted_copy(arena, request->headers); header->name; header++) {
        buf_printf(&canonical, "%s:%s\n", header->name, header->value);
        buf_printf(&names, "%s%s", names.length ? ";" : "", header->name);
    }
    buf_printf(&canonical, "\n%s\n%s", buf_text(&names), request->payload_hash);

    struct digest digest = digest_of(canonical.data, canonical.length);
    const char *date = arena_strndup(arena, request->stamp, DATE_LENGTH);
    const char *scope = arena_printf(arena, "%s/%s/s3/aws4_request", date, request->region);
    const char *text = arena_printf(arena, ALGORITHM "\n%s\n%s\n%s", request->stamp, scope, DIGEST_HEX(&digest));
    struct digest signature = sign(arena, request, date, text);
    return arena_printf(arena, ALGORITHM " Credential=%s/%s,SignedHeaders=%s,Signature=%s", request->access_key, scope,
                        buf_text(&names), DIGEST_HEX(&signature));
}
