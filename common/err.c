#include "common/err.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"

#define RC_TABLE_ENTRY(name, wire, status, meaning) [name] = { wire, status },
static const struct {
    const char *name;
    unsigned status;
} codes[] = { [RC_OK] = { "ok", 200 }, RC_LIST(RC_TABLE_ENTRY) };

/* A text that does not fit is cut between characters and ends in "...". */
static void store(char *out, size_t size, const char *text)
{
    static const char ellipsis[] = "...";
    size_t length = strlen(text);
    if (length < size) {
        memcpy(out, text, length + 1);
        return;
    }
    length = utf8_cut(text, size - sizeof ellipsis);
    memcpy(out, text, length);
    memcpy(out + length, ellipsis, sizeof ellipsis);
}

enum rc err_set(struct err *err, enum rc code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);

    err_clear(err);
    store(err->message, sizeof err->message, message);
    err->code = code;
    return code;
}

enum rc err_errno(struct err *err, const char *format, ...)
{
    int number = errno;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *what = xvasprintf(format, args);
    va_end(args);

    char reason[128];
    bool full = number == ENOSPC || number == EDQUOT || number == EFBIG;
    err_set(err, full ? RC_NO_SPACE : RC_IO, "%s: %s", what, strerror_r(number, reason, sizeof reason));
    errno = number;
    return err->code;
}

enum rc err_copy(struct err *err, const struct err *from)
{
    if (err != from) {
        err_clear(err);
        *err = *from;
        err->detail = json_deep_copy(from->detail);
    }
    return err->code;
}

enum rc err_hint(struct err *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *hint = xvasprintf(format, args);
    va_end(args);

    store(err->hint, sizeof err->hint, hint);
    return err->code;
}

enum rc err_prefix(struct err *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *prefix = xvasprintf(format, args);
    va_end(args);

    AUTO_FREE char *message = xasprintf("%s%s%s", prefix, text_ends(prefix, " ") ? "" : ": ", err->message);
    store(err->message, sizeof err->message, message);
    return err->code;
}

enum rc err_detail(struct err *err, const char *key, json_t *value)
{
    if (!err->detail)
        err->detail = json_object();
    json_object_set_new(err->detail, key, value);
    return err->code;
}

void err_clear(struct err *err)
{
    json_decref(err->detail);
    err->detail = NULL;
    err->code = RC_OK;
    err->passing = false;
    err->outdated = false;
    err->message[0] = '\0';
    err->hint[0] = '\0';
    err->retry_after_s = 0;
}

const char *rc_name(enum rc code)
{
    return codes[code].name;
}

unsigned rc_status(enum rc code)
{
    return codes[code].status;
}

enum rc rc_from_name(const char *name)
{
    for (size_t i = RC_OK + 1; i < COUNT_OF(codes); i++)
        if (text_equal(codes[i].name, name))
            return (enum rc)i;
    return RC_INTERNAL;
}
