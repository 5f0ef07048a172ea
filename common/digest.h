/* SHA-256 digests, and hashing as bytes pass. */
#pragma once

#include "common/err.h"

enum {
    DIGEST_BYTES = 32,
    DIGEST_HEX_SIZE = 2 * DIGEST_BYTES + 1,
};

struct digest {
    uint8_t bytes[DIGEST_BYTES];
};

/* 64 hex digits in any case, with `sha256:` before or sha256sum's file name after. Otherwise RC_BAD_DIGEST. */
MUST_CHECK enum rc digest_parse(const char *text, struct digest *out, struct err *err);
char *digest_hex(const struct digest *digest, char out[DIGEST_HEX_SIZE]);
/* The text lives until the end of the enclosing block. */
#define DIGEST_HEX(digest) digest_hex(digest, (char[DIGEST_HEX_SIZE]){ 0 })
bool digest_equal(const struct digest *a, const struct digest *b);
struct digest digest_of(const void *bytes, size_t size);

/* One stream, used by one thread at a time. Large updates from concurrent streams may share SIMD lanes. */
struct sha256;
struct sha256 *sha256_new(void);
void sha256_update(struct sha256 *hash, const void *bytes, size_t size);
/* The digest of the bytes so far. The stream may go on, and must still be freed. */
struct digest sha256_finish(struct sha256 *hash);
void sha256_free(struct sha256 *hash);
