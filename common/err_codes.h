/* Every error code: its name in C, its name on the wire, its HTTP status, and what it means to a user.
 * Wire codes are part of the API: add, never rename. `make docs` puts this table into docs/troubleshooting.md. */
#pragma once

#define RC_LIST(X)                                                                                                     \
    X(RC_BAD_REQUEST, "bad_request", 400, "A value or a header is not one that the route can take.")                   \
    X(RC_BAD_NAME, "bad_name", 400, "That is not a valid name for a project, run or tag. The hint suggests one.")      \
    X(RC_BAD_PATH, "bad_path", 400, "A file's path is not valid, or the URL has a malformed escape.")                  \
    X(RC_BAD_DIGEST, "bad_digest", 400, "The digest is empty, or is not a SHA-256.")                                   \
    X(RC_BAD_JSON, "bad_json", 400, "The body is not JSON, or is nested too deeply.")                                  \
    X(RC_UNKNOWN_PARAMETER, "unknown_parameter", 400, "The query has a name that the route does not know.")            \
    X(RC_UNKNOWN_FIELD, "unknown_field", 400, "The body has a member that the route does not know.")                   \
    X(RC_EMPTY_BODY, "empty_body", 400,                                                                                \
      "The upload was empty. curl sends that for a folder, and when it retries a pipe.")                               \
    X(RC_ATTEMPT_REQUIRED, "attempt_required", 400,                                                                    \
      "A checkpoint that comes in several requests must name its attempt.")                                            \
    X(RC_DIGEST_REQUIRED, "digest_required", 400, "The upload must state its SHA-256.")                                \
    X(RC_MOVING_REF, "moving_ref", 400,                                                                                \
      "Name a step or an id. With `latest` or `best`, a retry could hit another checkpoint.")                          \
    X(RC_UNAUTHORIZED, "unauthorized", 401, "There is no token, or it is unknown, expired or revoked.")                \
    X(RC_FORBIDDEN, "forbidden", 403,                                                                                  \
      "The token lacks the role or the project, a tag is protected, or a foreign host or page asked.")                 \
    X(RC_GATED, "gated", 403, "That mirrored repo is not public, so it needs a token with `gated`.")                   \
    X(RC_NOT_FOUND, "not_found", 404, "Something else does not exist, such as a token or a webhook.")                  \
    X(RC_NO_ROUTE, "no_route", 404, "There is no such route. The hint names the nearest.")                             \
    X(RC_NO_PROJECT, "no_project", 404, "There is no such project.")                                                   \
    X(RC_NO_RUN, "no_run", 404, "There is no such run.")                                                               \
    X(RC_NO_CHECKPOINT, "no_checkpoint", 404,                                                                          \
      "Nothing has been saved yet. Only this code means that a job may start afresh.")                                 \
    X(RC_NO_BEST, "no_best", 404,                                                                                      \
      "No checkpoint has a finite value of the metric. Send one, or choose another metric.")                           \
    X(RC_NO_REF, "no_such_ref", 404, "No checkpoint has that step, tag or id.")                                        \
    X(RC_NO_FILE, "no_file", 404, "The checkpoint has no such file.")                                                  \
    X(RC_NO_REPO, "no_repo", 404, "There is no such repo, here or on the Hub.")                                        \
    X(RC_BAD_METHOD, "method_not_allowed", 405, "The path takes other methods, which `Allow` lists.")                  \
    X(RC_CONFLICT, "conflict", 409, "The request contradicts what is stored. The hint gives the choices.")             \
    X(RC_AMBIGUOUS, "ambiguous", 409, "More than one file, attempt or set of weights fits. Name one.")                 \
    X(RC_ATTEMPT_REUSED, "attempt_reused", 409, "That attempt has saved already. Use a new name at each restart.")     \
    X(RC_NO_HEALTHY_CHECKPOINT, "no_healthy_checkpoint", 409,                                                          \
      "There are checkpoints, but none to resume from. Name one; do not start afresh.")                                \
    X(RC_RUN_BUSY, "run_busy", 409,                                                                                    \
      "Another job is training this run, as `error.holder`. Stop it, or use another run.")                             \
    X(RC_RUN_TRASHED, "run_trashed", 409, "The run is in the trash. Restore it, or use another name.")                 \
    X(RC_RUN_RENAMED, "run_renamed", 409, "That is a former name of the run. Use `error.renamed_to`.")                 \
    X(RC_RUN_TRAINS, "run_trains", 409,                                                                                \
      "A release or a push needs a versioned run, and this one holds a job's steps.")                                  \
    X(RC_RUN_VERSIONED, "run_versioned", 409, "The run holds versions, so no job can write to it.")                    \
    X(RC_PROJECT_DELETED, "project_deleted", 409,                                                                      \
      "The project has been deleted. An admin can restore it or free its name.")                                       \
    X(RC_UNSOUND_SOURCE, "unsound_source", 409,                                                                        \
      "The checkpoint is unhealthy or in doubt, so releasing it needs `force=1`.")                                     \
    X(RC_AWAITED, "awaited", 409, "A job in another run starts from it, so deleting it needs `force=1`.")              \
    X(RC_TAGGED, "tagged", 409, "It has a tag, so deleting it needs `force=1`.")                                       \
    X(RC_MISSING_BLOBS, "missing_blobs", 409,                                                                          \
      "The project lacks the bytes in `error.missing`. Upload them and try again.")                                    \
    X(RC_MISSING_FILES, "missing_files", 409, "A commit expects files that have not arrived.")                         \
    X(RC_BAD_OFFSET, "bad_offset", 409, "A resumed upload would leave a gap. Go on from `error.offset`.")              \
    X(RC_UPLOAD_BUSY, "upload_busy", 409, "Another request is still sending those bytes. Try again.")                  \
    X(RC_DAMAGED_BLOB, "damaged_blob", 409, "The stored bytes are lost or changed. Uploading them again heals them.")  \
    X(RC_WEIGHTS_ONLY, "weights_only", 409,                                                                            \
      "The checkpoint is slim, so training can go on from it only with a new optimizer.")                              \
    X(RC_CANNOT_SLIM, "cannot_slim", 409, "The checkpoint is needed whole, or cannot be split safely.")                \
    X(RC_SLIMMED, "slimmed", 410, "Slimming has dropped that part. `error.slimmed_to` is the id of the rest.")         \
    X(RC_PRECONDITION_FAILED, "precondition_failed", 412,                                                              \
      "Something has changed since you looked, so nothing was done. Look again.")                                      \
    X(RC_TOO_LARGE, "too_large", 413, "The request is past a limit, which the message names.")                         \
    X(RC_BAD_RANGE, "bad_range", 416, "The range is malformed, or lies past the end.")                                 \
    X(RC_BAD_CONTENT, "bad_content", 422, "The content cannot be right. The message says why.")                        \
    X(RC_BAD_TAR, "bad_tar", 422,                                                                                      \
      "The tar is cut short, or holds something that a checkpoint cannot, such as a symbolic link.")                   \
    X(RC_DIGEST_MISMATCH, "digest_mismatch", 422,                                                                      \
      "The bytes that arrived do not have the SHA-256 that was stated. Send them again.")                              \
    X(RC_DAMAGED_FILE, "damaged_file", 422,                                                                            \
      "A file is provably broken, or is a pointer or an error page in place of weights.")                              \
    X(RC_INCOMPLETE_CHECKPOINT, "incomplete_checkpoint", 422,                                                          \
      "The checkpoint's own files say that a shard, a rank or the mark of a finished save is missing.")                \
    X(RC_NO_WEIGHTS, "no_weights", 422, "The checkpoint has no weights that can be exported.")                         \
    X(RC_CAST_OVERFLOW, "cast_overflow", 422,                                                                          \
      "A finite value of `error.tensor` would be infinite in that dtype. Ask for a wider one.")                        \
    X(RC_PRECONDITION_REQUIRED, "precondition_required", 428,                                                          \
      "A download cannot be resumed by a name that moves. Use `error.url`.")                                           \
    X(RC_INTERNAL, "internal", 500, "This is a bug in the server. Its log has the cause, under the request's id.")     \
    X(RC_UNSUPPORTED, "unsupported", 501, "This release does not do that.")                                            \
    X(RC_BUSY, "busy", 503, "The server is full, or is shutting down. Try again.")                                     \
    X(RC_IO, "storage_unavailable", 503, "The store cannot be reached. Try again.")                                    \
    X(RC_DATABASE, "database_unavailable", 503, "The database cannot be reached. Try again.")                          \
    X(RC_NETWORK, "network_error", 503, "Another service cannot be reached. Try again.")                               \
    X(RC_UPSTREAM, "upstream_unavailable", 503, "The Hub cannot be reached, and the mirror does not have the answer.") \
    X(RC_NO_SPACE, "no_space", 507, "The disk is full. Purge the trash, or add space.")                                \
    X(RC_OVER_QUOTA, "over_quota", 507, "The project is at its quota. `error.trash_bytes` is what a purge would free.")
