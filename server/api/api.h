/* What the /v1 handlers of the registry share. Their route tables have the `struct registry` as context. */
#pragma once

#include "server/export/weights.h"
#include "server/http/reply.h"
#include "server/registry/refs.h"
#include "server/registry/save.h"
#include "server/registry/trash.h"

#define RUN_PATH "/v1/runs/{project}/{run}"
#define CHECKPOINT_PATH RUN_PATH "/checkpoints/{ref}"
/* The query parameters that api_ref and api_weights_choice read. */
#define REF_QUERY "attempt metric mode"
#define WEIGHTS_QUERY "file+ key drop+"

struct call api_call(struct request *req);
struct run_name api_run_name(const struct request *req);
MUST_CHECK enum rc api_ref(struct request *req, struct ref *out, struct err *err);
/* The checkpoint that the path's {project}, {run} and {ref} name. */
MUST_CHECK enum rc api_resolve(struct request *req, struct call *call, struct resolved *out, struct err *err);
struct weights_choice api_weights_choice(const struct request *req);
/* From the parameters `project` and `run`. Each is NULL if it is absent or empty. */
MUST_CHECK enum rc api_query_subject(struct request *req, struct run_name *out, struct err *err);
/* From the parameters `force`, `tags` and `checkpoints` of a delete. */
MUST_CHECK enum rc api_consent(struct request *req, struct consent *out, struct err *err);
/* A parameter that is one of `choices`, which are separated by commas. Leaves `out` alone if it is absent. */
MUST_CHECK enum rc api_query_choice(struct request *req, const char *name, const char *choices, const char **out,
                                    struct err *err);

/* The checkpoint with all its files. */
MUST_CHECK enum rc api_reply_checkpoint(struct request *req, struct call *call, unsigned status,
                                        const struct checkpoint *checkpoint, struct err *err);
/* Says which checkpoint a ref came to. */
void api_checkpoint_headers(struct request *req, const struct resolved *resolved);
/* Sends bytes of a checkpoint with the X-Checkpoint- headers, and the way on by id if the ref can move. */
MUST_CHECK enum rc api_reply_download(struct request *req, struct call *call, const struct resolved *resolved,
                                      struct download download, struct err *err);
/* 201, or 200 for a repeat; or `draft_status`, unless that is 0, for what is still a draft. */
MUST_CHECK enum rc api_reply_saved(struct request *req, struct call *call, unsigned draft_status,
                                   const struct saved *saved, struct err *err);
/* The `failed` of every route that saves. */
void api_save_failed(struct request *req, const struct err *refusal);
