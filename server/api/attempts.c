/* Attempts: opening one, its heartbeats, and the run's status. */
#include <string.h>

#include "server/api/api.h"
#include "server/api/metrics.h"
#include "server/api/routes.h"
#include "server/api/views.h"
#include "server/model/links.h"
#include "server/registry/activity.h"
#include "server/registry/opening.h"

enum {
    JOB_MAX_BYTES = 256,
    MOST_RESTART_COUNTS = 4,
    CONTEXT_MAX_BYTES = 16 << 10,
};

static enum rc read_launch(struct arena *arena, const json_t *object, struct launch *out, struct err *err)
{
    json_t *list = NULL;
    const struct field fields[] = {
        { .name = "job", .type = FIELD_NAME, .target = &out->job, .required = true },
        { .name = "restarts", .type = FIELD_ARRAY, .target = &list, .required = true },
        { 0 },
    };
    if (fields_read(arena, object, "launch", fields, err))
        return err->code;
    int64_t *restarts = ARENA_NEW(arena, int64_t, MOST_RESTART_COUNTS);
    out->restarts = restarts;
    out->restart_count = json_array_size(list);
    bool is_right = *out->job && strlen(out->job) <= JOB_MAX_BYTES && out->restart_count <= MOST_RESTART_COUNTS;
    for (size_t i = 0; is_right && i < out->restart_count; i++) {
        is_right = json_is_integer(json_array_get(list, i));
        restarts[i] = json_integer_value(json_array_get(list, i));
    }
    if (is_right)
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "launch takes a job of 1 to %d bytes, and up to %d whole numbers as restarts",
            JOB_MAX_BYTES, MOST_RESTART_COUNTS);
    return err_hint(err, "send {\"job\": \"$SLURM_JOB_ID\", \"restarts\": [${SLURM_RESTART_COUNT:-0}]}");
}

static enum rc check_context(struct arena *arena, const json_t *context, struct err *err)
{
    if (!context || strlen(json_text(arena, context)) <= CONTEXT_MAX_BYTES)
        return RC_OK;
    err_set(err, RC_TOO_LARGE, "context is limited to %d bytes of JSON", CONTEXT_MAX_BYTES);
    return err_hint(err, "put the job's settings in the run's config, and long lists in a file of a checkpoint");
}

/* NULL if the reply is to have no such member. */
static enum rc init_to_json(struct call *call, const struct opening *opening, const struct init *init, json_t **out,
                            struct err *err)
{
    *out = NULL;
    if (init->checkpoint.pk)
        return checkpoint_to_full_json(call, &init->checkpoint, out, err);
    if (init->link || opening->init)
        *out = link_show(call->caller, init->link);
    return RC_OK;
}

static enum rc open_attempt(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct opening opening = { .name = api_run_name(req), .attempt = request_param(req, "attempt") };
    json_t *launch = NULL;
    const struct field fields[] = {
        { .name = "from", .type = FIELD_NAME, .target = &opening.from },
        { .name = "exclusive", .type = FIELD_BOOL, .target = &opening.exclusive },
        { .name = "takeover", .type = FIELD_BOOL, .target = &opening.takeover },
        { .name = "weights_only", .type = FIELD_BOOL, .target = &opening.weights_only },
        { .name = "launch", .type = FIELD_OBJECT, .target = &launch },
        { .name = "init", .type = FIELD_TEXT, .target = &opening.init },
        { .name = "context", .type = FIELD_OBJECT, .target = &opening.context },
        { 0 },
    };
    struct opened opened;
    const struct resolved *resolved = &opened.resume;
    json_t *resume = NULL;
    AUTO_JSON json_t *init = NULL;
    if (request_fields(req, fields, err) || (launch && read_launch(req->arena, launch, &opening.launch, err)) ||
        check_context(req->arena, opening.context, err) || attempt_open(&call, &opening, &opened, err) ||
        init_to_json(&call, &opening, &opened.init, &init, err) ||
        (resolved->checkpoint.pk && checkpoint_to_full_json(&call, &resolved->checkpoint, &resume, err)))
        return err->code;
    json_t *body = json_pack("{s:s, s:o*, s:O*, s:o?}", "attempt", opening.attempt, "weights_only",
                             resolved->weights_only ? json_true() : NULL, "init", init, "resume", resume);
    json_add_skipped(call.caller, body, &resolved->skipped);
    return reply_json(req, 200, body);
}

static enum rc post_heartbeat(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    const char *status = NULL;
    const struct field fields[] = { { .name = "status", .type = FIELD_TEXT, .target = &status }, { 0 } };
    struct heartbeat heartbeat;
    if (request_fields(req, fields, err) ||
        activity_heartbeat(&call, api_run_name(req), request_param(req, "attempt"), status, &heartbeat, err))
        return err->code;
    json_t *body = json_pack("{s:s, s:s?, s:f}", "attempt", heartbeat.attempt.name, "status", heartbeat.attempt.ended,
                             "lost_after_s", (double)call.registry->lost_after_ms / 1000);
    return reply_json(req, 200, json_add_supersession(body, heartbeat.superseded));
}

static void heartbeat_failed(struct request *req, const struct err *err)
{
    struct registry *registry = req->context;
    if (err->code == RC_NO_SPACE)
        registry->heartbeat_found_no_space = true;
}

static json_t *checkpoint_or_null(const struct caller *viewer, const struct checkpoint *checkpoint)
{
    return checkpoint->pk ? checkpoint_to_json(viewer, checkpoint, NULL) : json_null();
}

static json_t *job_to_json(const struct job *job)
{
    if (!job->attempt_id)
        return json_null();
    return json_pack("{s:s, s:s?, s:o, s:o, s:o}", "attempt", job->attempt, "status", job->ended, "heartbeat_at",
                     json_from_time(job->beat_us), "step", json_from_step(job->step), "stepped_at",
                     json_from_time(job->stepped_us));
}

static json_t *restart_to_json(const struct caller *viewer, const struct restart *restart)
{
    const struct err *refusal = restart->refusal;
    json_t *error = refusal ? json_pack("{s:s, s:o, s:o}", "code", rc_name(refusal->code), "message",
                                        json_from_text(refusal->message), "hint", json_from_text(refusal->hint))
                            : json_null();
    json_t *object =
        json_pack("{s:o, s:o}", "resume", checkpoint_or_null(viewer, &restart->resume.checkpoint), "error", error);
    if (restart->resume.weights_only)
        json_object_set_new(object, "weights_only", json_true());
    json_add_skipped(viewer, object, &restart->resume.skipped);
    return object;
}

static enum rc get_status(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct run_status status;
    if (activity_status(&call, api_run_name(req), &status, err))
        return err->code;
    return reply_json(req, 200,
                      json_pack("{s:s, s:s, s:s?, s:O?, s:o, s:o, s:o, s:o}", "project", status.run.project.name, "run",
                                status.run.name, "activity", status.job.activity, "stall_after_s",
                                status.run.settings.stall_after_s, "job", job_to_json(&status.job), "last_save",
                                checkpoint_or_null(call.caller, &status.last_save), "restart",
                                restart_to_json(call.caller, &status.restart), "last_sound",
                                checkpoint_or_null(call.caller, &status.last_sound)));
}

const struct route api_attempt_routes[] = {
    { .method = "PUT",
      .path = RUN_PATH "/attempts/{attempt}",
      .scope = SCOPE_WRITE,
      .body = BODY_BUFFERED,
      .handle = open_attempt,
      .summary = "Open an attempt, and learn where to resume",
      .takes = "AttemptRequest",
      .returns = "200:OpenedAttempt" },
    { .method = "POST",
      .path = RUN_PATH "/attempts/{attempt}/heartbeat",
      .scope = SCOPE_WRITE,
      .when_busy = true,
      .body = BODY_BUFFERED,
      .max_body_bytes = 4096,
      .when_full = true,
      .handle = post_heartbeat,
      .failed = heartbeat_failed,
      .summary = "Say that the job is alive, or that it has ended",
      .takes = "Heartbeat",
      .returns = "200:HeartbeatReply" },
    { .method = "GET",
      .path = RUN_PATH "/status",
      .scope = SCOPE_READ,
      .handle = get_status,
      .summary = "Learn whether the job is alive, and what a restart would load",
      .returns = "200:RunStatus" },
    { 0 },
};
