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

/* Name, wire code, HTTP status. Wire codes are part of the API: add, never rename. */
#define RC_LIST(X)                                                                                                     \
    X(RC_BAD_REQUEST, "bad_request", 400)                                                                              \
    X(RC_BAD_NAME, "bad_name", 400)                                                                                    \
    X(RC_BAD_PATH, "bad_path", 400)                                                                                    \
    X(RC_BAD_DIGEST, "bad_digest", 400)                                                                                \
    X(RC_BAD_JSON, "bad_json", 400)                                                                                    \
    X(RC_UNKNOWN_PARAMETER, "unknown_parameter", 400)                                                                  \
    X(RC_UNKNOWN_FIELD, "unknown_field", 400)                                                                          \
    X(RC_EMPTY_BODY, "empty_body", 400)                                                                                \
    X(RC_ATTEMPT_REQUIRED, "attempt_required", 400)                                                                    \
    X(RC_DIGEST_REQUIRED, "digest_required", 400)                                                                      \
    X(RC_MOVING_REF, "moving_ref", 400)                                                                                \
    X(RC_UNAUTHORIZED, "unauthorized", 401)                                                                            \
    X(RC_FORBIDDEN, "forbidden", 403)                                                                                  \
    X(RC_GATED, "gated", 403)                                                                                          \
    X(RC_NOT_FOUND, "not_found", 404)                                                                                  \
    X(RC_NO_ROUTE, "no_route", 404)                                                                                    \
    X(RC_NO_PROJECT, "no_project", 404)                                                                                \
    X(RC_NO_RUN, "no_run", 404)                                                                                        \
    X(RC_NO_CHECKPOINT, "no_checkpoint", 404)                                                                          \
    X(RC_NO_BEST, "no_best", 404)                                                                                      \
    X(RC_NO_REF, "no_such_ref", 404)                                                                                   \
    X(RC_NO_FILE, "no_file", 404)                                                                                      \
    X(RC_NO_REPO, "no_repo", 404)                                                                                      \
    X(RC_BAD_METHOD, "method_not_allowed", 405)                                                                        \
    X(RC_CONFLICT, "conflict", 409)                                                                                    \
    X(RC_AMBIGUOUS, "ambiguous", 409)                                                                                  \
    X(RC_ATTEMPT_REUSED, "attempt_reused", 409)                                                                        \
    X(RC_NO_HEALTHY_CHECKPOINT, "no_healthy_checkpoint", 409)                                                          \
    X(RC_RUN_BUSY, "run_busy", 409)                                                                                    \
    X(RC_RUN_TRASHED, "run_trashed", 409)                                                                              \
    X(RC_RUN_RENAMED, "run_renamed", 409)                                                                              \
    X(RC_RUN_TRAINS, "run_trains", 409)                                                                                \
    X(RC_RUN_VERSIONED, "run_versioned", 409)                                                                          \
    X(RC_PROJECT_DELETED, "project_deleted", 409)                                                                      \
    X(RC_UNSOUND_SOURCE, "unsound_source", 409)                                                                        \
    X(RC_AWAITED, "awaited", 409)                                                                                      \
    X(RC_TAGGED, "tagged", 409)                                                                                        \
    X(RC_MISSING_BLOBS, "missing_blobs", 409)                                                                          \
    X(RC_MISSING_FILES, "missing_files", 409)                                                                          \
    X(RC_BAD_OFFSET, "bad_offset", 409)                                                                                \
    X(RC_UPLOAD_BUSY, "upload_busy", 409)                                                                              \
    X(RC_DAMAGED_BLOB, "damaged_blob", 409)                                                                            \
    X(RC_WEIGHTS_ONLY, "weights_only", 409)                                                                            \
    X(RC_CANNOT_SLIM, "cannot_slim", 409)                                                                              \
    X(RC_SLIMMED, "slimmed", 410)                                                                                      \
    X(RC_PRECONDITION_FAILED, "precondition_failed", 412)                                                              \
    X(RC_TOO_LARGE, "too_large", 413)                                                                                  \
    X(RC_BAD_RANGE, "bad_range", 416)                                                                                  \
    X(RC_BAD_CONTENT, "bad_content", 422)                                                                              \
    X(RC_BAD_TAR, "bad_tar", 422)                                                                                      \
    X(RC_DIGEST_MISMATCH, "digest_mismatch", 422)                                                                      \
    X(RC_DAMAGED_FILE, "damaged_file", 422)                                                                            \
    X(RC_INCOMPLETE_CHECKPOINT, "incomplete_checkpoint", 422)                                                          \
    X(RC_NO_WEIGHTS, "no_weights", 422)                                                                                \
    X(RC_CAST_OVERFLOW, "cast_overflow", 422)                                                                          \
    X(RC_PRECONDITION_REQUIRED, "precondition_required", 428)                                                          \
    X(RC_INTERNAL, "internal", 500)                                                                                    \
    X(RC_UNSUPPORTED, "unsupported", 501)                                                                              \
    X(RC_BUSY, "busy", 503)                                                                                            \
    X(RC_IO, "storage_unavailable", 503)                                                                               \
    X(RC_DATABASE, "database_unavailable", 503)                                                                        \
    X(RC_NETWORK, "network_error", 503)                                                                                \
    X(RC_UPSTREAM, "upstream_unavailable", 503)                                                                        \
    X(RC_NO_SPACE, "no_space", 507)                                                                                    \
    X(RC_OVER_QUOTA, "over_quota", 507)

#define RC_ENUM_ENTRY(name, wire, status) name,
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
