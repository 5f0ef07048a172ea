#include "server/api/metric_logs.h"

#include <string.h>

#include "common/names.h"
#include "server/api/api.h"
#include "server/api/metrics.h"
#include "server/api/views.h"
#include "server/metrics/tfevents.h"
#include "server/metrics/tfrecord.h"
#include "server/registry/curve_logs.h"
#include "server/registry/runs.h"

/* What a point, and the rewriting of a curve's last chunk, take of the database's disk, with their WAL. */
enum {
    POINT_DISK_BYTES = 48,
    NAME_DISK_BYTES = 2048,
};

struct log_upload {
    struct log_options options;
    uint8_t start[TFRECORD_HEADER_BYTES]; /* held back until it has told the format */
    size_t start_length;
    struct tfevents *events; /* NULL for text */
};

/* An empty value counts as not given, so that a script may pass a variable that is unset. */
static enum rc read_name(const struct request *req, const char *parameter, const char **out, struct err *err)
{
    const char *text = request_query(req, parameter);
    *out = text && text[0] ? text : NULL;
    return *out && name_check_metric(text, err) ? err_prefix(err, "%s=", parameter) : RC_OK;
}

enum rc api_log_begin(struct request *req, struct err *err)
{
    struct log_upload *upload = req->state = ARENA_NEW(req->arena, struct log_upload, 1);
    struct log_options *options = &upload->options;
    const char *attempt = request_query(req, "attempt");
    const char *mark = NULL;
    struct curve_window window;
    if (run_check_name(api_run_name(req), err) || (attempt && name_check_attempt(attempt, err)) ||
        api_query_choice(req, "decimal", "point, comma", &mark, err) || api_curve_window(req, &window, err) ||
        read_name(req, "name", &options->name, err) || read_name(req, "prefix", &options->prefix, err) ||
        request_query_int(req, "step_offset", -INT64_MAX, INT64_MAX, &options->step_offset, err))
        return err->code;
    options->memory = request_memory_grant(req);
    options->from = window.from;
    options->to = window.to;
    if (mark)
        options->mark = text_equal(mark, "comma") ? DECIMAL_COMMA : DECIMAL_POINT;
    return RC_OK;
}

static enum rc pass_on(struct request *req, const void *bytes, size_t length, struct err *err)
{
    const struct log_upload *upload = req->state;
    if (!upload->events)
        return request_keep_body(req, bytes, length, err);
    if (tfevents_write(upload->events, bytes, length, err))
        return err->code;
    return tfevents_claim(upload->events, err);
}

static enum rc choose_format(struct request *req, struct err *err)
{
    struct log_upload *upload = req->state;
    if (tfrecord_recognise(upload->start, upload->start_length))
        upload->events = tfevents_begin(req->arena, &upload->options);
    return pass_on(req, upload->start, upload->start_length, err);
}

enum rc api_log_chunk(struct request *req, const void *bytes, size_t length, struct err *err)
{
    struct log_upload *upload = req->state;
    size_t held = min_u64(length, sizeof upload->start - upload->start_length);
    memcpy(upload->start + upload->start_length, bytes, held);
    upload->start_length += held;
    if (held && upload->start_length == sizeof upload->start && choose_format(req, err))
        return err->code;
    return held < length ? pass_on(req, (const char *)bytes + held, length - held, err) : RC_OK;
}

static enum rc read_batch(struct request *req, struct point_batch *out, struct err *err)
{
    const struct log_upload *upload = req->state;
    if (upload->start_length < sizeof upload->start && choose_format(req, err))
        return err->code;
    if (upload->events)
        return tfevents_finish(upload->events, out, err);
    size_t length = 0;
    const char *text = request_body(req, &length);
    return metric_rows_parse(req->arena, text, length, &upload->options, out, err);
}

enum rc api_log_finish(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct point_batch batch = { 0 };
    struct logged logged;
    if (read_batch(req, &batch, err) ||
        request_claim_disk(req, batch.count * POINT_DISK_BYTES + batch.names.count * NAME_DISK_BYTES, err) ||
        curves_log(&call, api_run_name(req), request_query(req, "attempt"), &batch, &logged, err))
        return err->code;
    json_t *body = json_pack("{s:s, s:I, s:I, s:o, s:o*}", "attempt", logged.attempt, "rows", (json_int_t)batch.rows,
                             "points", (json_int_t)batch.count, "ignored", strings_to_json(&batch.ignored), "notices",
                             batch.notices.count ? strings_to_json(&batch.notices) : NULL);
    return reply_json(req, 200, json_add_supersession(body, logged.superseded));
}
