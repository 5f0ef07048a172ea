/* A SHA-256 stream. It uses OpenSSL's low-level calls because only they expose the state between blocks. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <stdlib.h>

#include "common/digest.h"
#include "common/sha256/lanes.h"

/* A stream that comes in smaller pieces is not worth a backlog. */
enum {
    LEAST_SHARED_BYTES = 16384
};

struct sha256 {
    SHA256_CTX context;
    struct backlog *backlog; /* while there is one, the context stands still */
};

struct sha256 *sha256_new(void)
{
    struct sha256 *hash = xcalloc(1, sizeof *hash);
    SHA256_Init(&hash->context);
    return hash;
}

static void leave_lanes(struct sha256 *hash)
{
    SHA256_CTX *context = &hash->context;
    uint8_t rest[SHA256_BLOCK_BYTES];
    if (!hash->backlog)
        return;
    uint64_t added = backlog_end(TAKE(hash->backlog), context->h, rest);
    uint64_t total_bits = ((uint64_t)context->Nh << 32 | context->Nl) + 8 * (added - added % SHA256_BLOCK_BYTES);
    context->Nl = (uint32_t)total_bits;
    context->Nh = (uint32_t)(total_bits >> 32);
    SHA256_Update(context, rest, added % SHA256_BLOCK_BYTES);
}

void sha256_update(struct sha256 *hash, const void *bytes, size_t size)
{
    size_t done = 0;
    if (size >= LEAST_SHARED_BYTES && !lanes_pay()) {
        leave_lanes(hash);
    } else if (size >= LEAST_SHARED_BYTES && !hash->backlog) {
        done = (SHA256_BLOCK_BYTES - hash->context.num) % SHA256_BLOCK_BYTES;
        SHA256_Update(&hash->context, bytes, done);
        hash->backlog = backlog_new(hash->context.h);
    }
    if (hash->backlog)
        backlog_add(hash->backlog, (const uint8_t *)bytes + done, size - done);
    else
        SHA256_Update(&hash->context, (const uint8_t *)bytes + done, size - done);
}

struct digest sha256_finish(struct sha256 *hash)
{
    struct digest digest;
    leave_lanes(hash);
    SHA256_CTX copy = hash->context;
    SHA256_Final(digest.bytes, &copy);
    return digest;
}

void sha256_free(struct sha256 *hash)
{
    if (hash)
        leave_lanes(hash);
    free(hash);
}
