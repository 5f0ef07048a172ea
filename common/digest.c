#include "common/digest.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"

enum rc digest_parse(const char *text, struct digest *out, struct err *err)
{
    const char *hex = text + strspn(text, " \t");
    if (strncasecmp(hex, "sha256:", strlen("sha256:")) == 0)
        hex += strlen("sha256:");
    else if (*hex == '\\') /* sha256sum's mark of an escaped file name */
        hex++;

    struct digest digest;
    if (hex_decode(hex, DIGEST_BYTES, digest.bytes)) {
        /* In a query, the spaces before a file name may arrive as `+`. */
        char after = hex[DIGEST_HEX_SIZE - 1];
        if (!after || after == '+' || isspace((unsigned char)after)) {
            *out = digest;
            return RC_OK;
        }
    }
    if (*text)
        err_set(err, RC_BAD_DIGEST, "\"%.200s\" is not a SHA-256 digest, which has 64 hex digits", text);
    else
        err_set(err, RC_BAD_DIGEST, "the SHA-256 digest is empty");
    return err_hint(err, "Compute it with: sha256sum <FILE | cut -c-64");
}

char *digest_hex(const struct digest *digest, char out[DIGEST_HEX_SIZE])
{
    hex_encode(digest->bytes, DIGEST_BYTES, out);
    return out;
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return memcmp(a->bytes, b->bytes, DIGEST_BYTES) == 0;
}

struct digest digest_of(const void *bytes, size_t size)
{
    struct sha256 *hash = sha256_new();
    sha256_update(hash, bytes, size);
    struct digest digest = sha256_finish(hash);
    sha256_free(hash);
    return digest;
}
