#include "common/sha256sums.h"

#include <string.h>

#include "common/names.h"
#include "common/text.h"

enum {
    HEX_DIGITS = 2 * DIGEST_BYTES
};

/* Each character that sha256sum escapes, and the letter that stands for it after a backslash. */
static const char escaped_characters[] = "\\\n\r";
static const char escape_letters[] = "\\nr";

static bool unescape(char *path)
{
    char *out = path;
    for (; *path; path++, out++) {
        *out = *path;
        if (*path != '\\')
            continue;
        const char *letter = path[1] ? strchr(escape_letters, *++path) : NULL;
        if (!letter)
            return false;
        *out = escaped_characters[letter - escape_letters];
    }
    *out = '\0';
    return true;
}

/* `DIGEST  path` or `DIGEST *path`. Returns the path, or NULL. */
static char *split_plain(char *line, struct digest *digest)
{
    if (!hex_decode(line, DIGEST_BYTES, digest->bytes) || (line[HEX_DIGITS] != ' ' && line[HEX_DIGITS] != '\t'))
        return NULL;
    char *path = line + HEX_DIGITS + 1;
    return path + (*path == ' ' || *path == '*');
}

/* `SHA256 (path) = DIGEST`, or OpenSSL's `SHA2-256(path)= DIGEST`. Returns the path, or NULL. */
static char *split_tagged(char *line, struct digest *digest)
{
    if (!text_starts(line, "SHA256 (") && !text_starts(line, "SHA256(") && !text_starts(line, "SHA2-256("))
        return NULL;
    char *close = strrchr(line, ')');
    if (!close || !(text_starts(close, ") = ") || text_starts(close, ")= ")))
        return NULL;
    const char *hex = strchr(close, '=') + 2;
    if (!hex_decode(hex, DIGEST_BYTES, digest->bytes) || hex[HEX_DIGITS])
        return NULL;
    *close = '\0';
    return strchr(line, '(') + 1;
}

static bool parse_line(char *line, struct sum *out)
{
    bool escaped = *line == '\\';
    char *path = split_plain(line + escaped, &out->digest);
    if (!path)
        path = split_tagged(line + escaped, &out->digest);
    if (!path || (escaped && !unescape(path)))
        return false;
    out->path = path_strip_dot(path);
    return *out->path != '\0';
}

enum rc sha256sums_parse(struct arena *arena, const char *text, size_t length, struct sums *out, struct err *err)
{
    char *rest = arena_strndup(arena, text, length);
    const char *end = rest + length;
    rest += text_bom_length(rest);

    struct sums sums = { 0 };
    for (size_t number = 1; rest < end; number++) {
        char *line = rest;
        char *stop = strchrnul(line, '\n');
        bool holds_nul = !*stop && stop < end;
        rest = stop + 1;
        if (stop > line && stop[-1] == '\r')
            stop--;
        *stop = '\0';
        line += strspn(line, " \t");
        if (!holds_nul && (!*line || *line == '#'))
            continue;

        struct sum sum = { .line = number };
        if (holds_nul || !parse_line(line, &sum)) {
            err_set(err, RC_BAD_CONTENT, "line %zu of the checksum list is not a SHA-256 digest and a file name",
                    number);
            return err_hint(err,
                            "Write the list with: find . -type f ! -name SHA256SUMS -exec sha256sum {} + >SHA256SUMS");
        }
        sums.items = arena_grow(arena, sums.items, sums.count, sizeof sum);
        sums.items[sums.count++] = sum;
    }
    *out = sums;
    return RC_OK;
}

void sha256sums_write(struct buf *out, const struct digest *digest, const char *path)
{
    if (strpbrk(path, escaped_characters))
        buf_putc(out, '\\');
    buf_puts(out, DIGEST_HEX(digest));
    /* To sha256sum, a bare `-` is its standard input. */
    buf_puts(out, text_equal(path, "-") ? "  ./" : "  ");
    for (; *path; path++) {
        const char *special = strchr(escaped_characters, *path);
        if (special)
            buf_add(out, (char[]){ '\\', escape_letters[special - escaped_characters] }, 2);
        else
            buf_putc(out, *path);
    }
    buf_putc(out, '\n');
}
