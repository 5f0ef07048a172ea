/* A SHA-256 stream. It uses OpenSSL's low-level calls because only they expose the state between blocks. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

#include "common/digest.h"
#include "common/sha256/lanes.h"

/* Less than this is hashed before another thread could wake. */
enum {
    LEAST_SHARED_BYTES = 16384
};

struct sha256 {
    SHA256_CTX context;
};

struct sha256 *sha256_new(void)
{
    struct sha256 *hash = xcalloc(1, sizeof *hash);
    SHA256_Init(&hash->context);
    return hash;
}

/* The context must stand between two blocks. Returns how many bytes it hashed. */
static size_t update_in_lanes(SHA256_CTX *context, const uint8_t *bytes, size_t size)
{
    struct sha256_lane lane = { .data = bytes };
    memcpy(lane.state, context->h, sizeof lane.state);
    if (!sha256_lanes_hash(&lane, size / SHA256_BLOCK_BYTES))
        return 0;
    memcpy(context->h, lane.state, sizeof lane.state);

    size_t hashed = size - size % SHA256_BLOCK_BYTES;
    uint64_t total_bits = ((uint64_t)context->Nh << 32 | context->Nl) + 8 * (uint64_t)hashed;
    context->Nl = (uint32_t)total_bits;
    context->Nh = (uint32_t)(total_bits >> 32);
    return hashed;
}

void sha256_update(struct sha256 *hash, const void *bytes, size_t size)
{
    const uint8_t *rest = bytes;
    if (size >= LEAST_SHARED_BYTES) {
        size_t done = (SHA256_BLOCK_BYTES - hash->context.num) % SHA256_BLOCK_BYTES;
        SHA256_Update(&hash->context, rest, done);
        done += update_in_lanes(&hash->context, rest + done, size - done);
        rest += done;
        size -= done;
    }
    SHA256_Update(&hash->context, rest, size);
}

struct digest sha256_finish(struct sha256 *hash)
{
    struct digest digest;
    SHA256_CTX copy = hash->context;
    SHA256_Final(digest.bytes, &copy);
    return digest;
}

void sha256_free(struct sha256 *hash)
{
    free(hash);
}
