/* A SHA-256 stream. It uses OpenSSL's low-level calls because only they expose the state between blocks. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <stdlib.h>

#include "common/digest.h"

struct sha256 {
    SHA256_CTX context;
};

struct sha256 *sha256_new(void)
{
    struct sha256 *hash = xcalloc(1, sizeof *hash);
    SHA256_Init(&hash->context);
    return hash;
}

void sha256_update(struct sha256 *hash, const void *bytes, size_t size)
{
    SHA256_Update(&hash->context, bytes, size);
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
