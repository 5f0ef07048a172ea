#include "server/api/api.h"

#include <inttypes.h>
#include <string.h>

#include "common/failpoint.h"
#include "server/api/views.h"
#include "server/registry/alerts.h"
#include "server/registry/checkpoints.h"
#include "server/registry/reads.h"

enum {
    MOST_DRAFT_FILES_LISTED = 1000
};

struct call api_call(struct request *req)
{
    struct call call = registry_call(req->context, req->arena, &req->caller);
    struct run_name name = api_run_name(req);
    call.sql.project = name.project;
    if (name.run)
        call.sql.run = arena_printf(req->arena, "%s/%s", name.project, name.run);
    return call;
}

struct run_name api_run_name(const struct request *req)
{
    return (struct run_name){ request_param(req, "project"), request_param(req, "run") };
}

enum rc api_ref(struct request *req, struct ref *out, struct err *err)
{
    if (ref_parse(req->arena, request_param(req, "ref"), out, err))
        return err->code;
    out->attempt = request_query(req, "attempt");
    out->metric = request_query(req, "metric");
    out->mode = request_query(req, "mode");
    return RC_OK;
}

enum rc api_resolve(struct request *req, struct call *call, struct resolved *out, struct err *err)
{
    struct ref ref;
    if (api_ref(req, &ref, err) || ref_resolve(call, api_run_name(req), &ref, out, err))
        return err->code;
    return failpoint("read.after_resolve", err);
}

struct weights_choice api_weights_choice(const struct request *req)
{
    return (struct weights_choice){
        .files = request_query_all(req, "file"),
        .key = request_query(req, "key"),
        .drop = request_query_all(req, "drop"),
    };
}

enum rc api_query_subject(struct request *req, struct run_name *out, struct err *err)
{
    const char *project = request_query(req, "project");
    const char *run = request_query(req, "run");
    *out = (struct run_name){ project && *project ? project : NULL, run && *run ? run : NULL };
    if (out->project || !out->run)
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "`run` needs `project`");
    return err_hint(err, "ask for %s?project=PROJECT&run=RUN", req->route->path);
}

enum rc api_consent(struct request *req, struct consent *out, struct err *err)
{
    const char *tags = request_query(req, "tags");
    *out = (struct consent){ .names_tags = tags != NULL,
                             .tags = strings_split(req->arena, tags ? tags : "", ','),
                             .counts = request_query(req, "checkpoints") != NULL };
    if (request_query_bool(req, "force", &out->force, err))
        return err->code;
    return request_query_int(req, "checkpoints", 0, INT64_MAX, &out->most_checkpoints, err);
}

enum rc api_query_choice(struct request *req, const char *name, const char *choices, const char **out, struct err *err)
{
    const char *value = request_query(req, name);
    struct strings known = strings_split(req->arena, choices, ',');
    if (!value)
        return RC_OK;
    if (!strings_contain(&known, value)) {
        err_set(err, RC_BAD_REQUEST, "%s is '%s', but must be one of %s", name, value, choices);
        return err_hint(err, "try %s=%s", name, text_nearest(value, known.items, known.count));
    }
    *out = value;
    return RC_OK;
}

/* If each rank were told of all the others' files, a save would cost the square of its ranks. */
static enum rc reply_own_files(struct request *req, struct call *call, unsigned status, const struct saved *saved,
                               struct err *err)
{
    struct files files;
    if (checkpoint_files_at(call, &saved->checkpoint, &saved->paths, &files, err))
        return err->code;
    AUTO_JSON json_t *body = checkpoint_to_json(call->caller, &saved->checkpoint, &files);
    if (json_add_missing_ranks(call, body, &saved->checkpoint, err))
        return err->code;
    return reply_json(req, status, json_add_saved(TAKE(body), saved));
}

static enum rc reply_written(struct request *req, struct call *call, unsigned status,
                             const struct checkpoint *checkpoint, const struct saved *saved, struct err *err)
{
    json_t *body = NULL;
    if (checkpoint_to_full_json(call, checkpoint, &body, err) == RC_NO_REF) {
        /* The write happened and must be reported as done, though GC has since taken what it made or trashed. */
        err_clear(err);
        body = json_add_expiry(call, checkpoint_to_json(call->caller, checkpoint, NULL), checkpoint->trashed_us);
    }
    return body ? reply_json(req, status, saved ? json_add_saved(body, saved) : body) : err->code;
}

enum rc api_reply_checkpoint(struct request *req, struct call *call, unsigned status,
                             const struct checkpoint *checkpoint, struct err *err)
{
    return reply_written(req, call, status, checkpoint, NULL, err);
}

enum rc api_reply_saved(struct request *req, struct call *call, unsigned draft_status, const struct saved *saved,
                        struct err *err)
{
    unsigned status = saved->repeat ? 200 : 201;
    if (draft_status && saved->checkpoint.state == STATE_DRAFT)
        status = draft_status;
    if (saved->checkpoint.state == STATE_DRAFT && saved->checkpoint.file_count > MOST_DRAFT_FILES_LISTED)
        return reply_own_files(req, call, status, saved, err);
    return reply_written(req, call, status, &saved->checkpoint, saved, err);
}

void api_save_failed(struct request *req, const struct err *refusal)
{
    struct call call = api_call(req);
    struct run_name name = api_run_name(req);
    const char *ref = request_param(req, "ref");
    uint64_t step = 0;
    if (!name.run)
        name.run = request_query(req, "run");
    alert_refused(&call, name, ref && parse_u64(ref, &step) && step <= INT64_MAX ? (int64_t)step : -1, refusal);
}

void api_checkpoint_headers(struct request *req, const struct resolved *resolved)
{
    reply_header(req, "X-Checkpoint-Id", "%s", resolved->checkpoint.id);
    reply_header(req, "X-Checkpoint-Step", "%" PRId64, resolved->checkpoint.step);
    if (resolved->skipped.count)
        reply_header(req, "X-Checkpoint-Skipped", "%zu", resolved->skipped.count);
}

/* This request's URL with the id in place of the ref, and without the parameters that chose it. */
static const char *url_by_id(struct request *req, const struct checkpoint *checkpoint)
{
    enum {
        SEGMENTS_TO_REF = 6
    }; /* v1, runs, project, run, checkpoints, ref */
    const char *rest = req->path;
    for (int i = 0; i < SEGMENTS_TO_REF && rest; i++)
        rest = strchr(rest + 1, '/');
    AUTO_BUF struct buf url = { 0 };
    buf_printf(&url, "%s%s%s", req->base_url, checkpoint_path(req->arena, checkpoint), rest ? rest : "");

    struct strings choosing = strings_split(req->arena, REF_QUERY, ' ');
    size_t count = 0;
    const struct query_item *items = request_query_items(req, &count);
    char separator = '?';
    for (size_t i = 0; i < count; i++) {
        if (strings_contain(&choosing, items[i].name))
            continue;
        buf_printf(&url, "%c%s=%s", separator, items[i].name, percent_encode(req->arena, items[i].value, true));
        separator = '&';
    }
    return arena_strdup(req->arena, buf_text(&url));
}

enum rc api_reply_download(struct request *req, struct call *call, const struct resolved *resolved,
                           struct download download, struct err *err)
{
    struct ref ref;
    if (api_ref(req, &ref, err)) {
        source_free(download.source);
        return err->code;
    }
    if (ref_moves(&ref))
        download.pinned_url = url_by_id(req, &resolved->checkpoint);
    checkpoint_note_read(call, &resolved->checkpoint);
    api_checkpoint_headers(req, resolved);
    return reply_download(req, &download, err);
}
