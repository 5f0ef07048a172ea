/* Errors: a function returns a code and explains it in `struct err`, which it takes last.
 *
 * RC_OK is 0 and every failure also lands in `err->code`, so steps chain:
 *
 *     if (first(..., err) || second(..., err))
 *         return err->code;
 *
 * Declare one as `AUTO_ERR struct err err = { 0 };`, since it may own a JSON detail. */
#pragma once

#include <jansson.h>

#include "common/base.h"
#include "common/err_codes.h"

#define RC_ENUM_ENTRY(name, wire, status, meaning) name,
enum rc {
    RC_OK = 0,
    RC_LIST(RC_ENUM_ENTRY)
};

/* The messages of RC_INTERNAL, RC_IO, RC_DATABASE and RC_NETWORK are for the log: clients get a general one. */
struct err {
    enum rc code;
    char message[1536];
    char hint[1536]; /* what to type next */
    json_t *detail;  /* further members of the error object, or NULL */
    unsigned retry_after_s;
    bool passing;  /* for a client: the same request may succeed later */
    bool outdated; /* what a read had looked up changed under it, so it may be done over at once */
};

/* Each replaces what `err` held and returns the code. Arguments may point into `err`. */
enum rc err_set(struct err *err, enum rc code, const char *format, ...) PRINTF_LIKE(3, 4);
/* From errno: RC_NO_SPACE for ENOSPC, EDQUOT and EFBIG, else RC_IO. Appends ": " and the reason. */
enum rc err_errno(struct err *err, const char *format, ...) PRINTF_LIKE(2, 3);
enum rc err_copy(struct err *err, const struct err *from);

/* Each adds to the error that was just set and returns its code. err_detail takes over `value`.
 * err_prefix puts ": " between its text and the message, unless its text ends in a space. */
enum rc err_hint(struct err *err, const char *format, ...) PRINTF_LIKE(2, 3);
enum rc err_prefix(struct err *err, const char *format, ...) PRINTF_LIKE(2, 3);
enum rc err_detail(struct err *err, const char *key, json_t *value);

void err_clear(struct err *err);
#define AUTO_ERR __attribute__((cleanup(err_clear)))

const char *rc_name(enum rc code);
unsigned rc_status(enum rc code);
/* The code with this wire name, or RC_INTERNAL. */
enum rc rc_from_name(const char *name);
