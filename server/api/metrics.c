#include "server/api/metrics.h"

#include <math.h>

#include "server/api/api.h"
#include "server/api/metric_logs.h"
#include "server/api/paging.h"
#include "server/api/series.h"
#include "server/api/views.h"
#include "server/registry/curves.h"
#include "server/registry/directions.h"
#include "server/registry/runs.h"

json_t *json_from_step(int64_t step)
{
    return step == NO_STEP ? json_null() : json_integer(step);
}

static json_t *json_from_extreme(double value)
{
    return isnan(value) ? json_null() : json_real(value);
}

json_t *json_add_summary(json_t *object, const struct curve_summary *summary)
{
    json_object_set_new(object, "count", json_integer(summary->count));
    json_object_set_new(object, "last_step", json_from_step(summary->last_step));
    json_object_set_new(object, "last", summary->count ? json_from_double(summary->last) : json_null());
    json_object_set_new(object, "min", json_from_extreme(summary->min));
    json_object_set_new(object, "max", json_from_extreme(summary->max));
    return object;
}

static json_t *spans_to_json(struct spans spans)
{
    json_t *items = json_array();
    for (const struct span *span = spans.items; span < spans.items + spans.count; span++) {
        bool is_replaced = span->showing.hidden_from != NO_STEP && span->showing.hidden_from <= span->last_step;
        json_array_append_new(items, json_pack("{s:s, s:I, s:I, s:o}", "name", span->attempt, "first_step",
                                               (json_int_t)span->first_step, "last_step", (json_int_t)span->last_step,
                                               "replaced_from",
                                               json_from_step(is_replaced ? span->showing.hidden_from : NO_STEP)));
    }
    return items;
}

static enum rc list_names(struct request *req, struct call *call, const struct run *run, const struct curve_view *view,
                          struct err *err)
{
    struct page page;
    struct curves curves;
    struct spans spans;
    if (api_page(req, "s", &page, err) || curves_spans(call, run, &spans, err) ||
        curve_view_list(&call->sql, view, page_text(&page, 0), page.limit + 1, &curves, err))
        return err->code;

    bool more = page_cut(&page, &curves.count);
    AUTO_JSON json_t *items = json_array();
    for (struct curve *curve = curves.items; curve < curves.items + curves.count; curve++) {
        if (view->attempt_id && curve_summarise(&call->sql, view, 0, curve, err))
            return err->code;
        json_array_append_new(items, json_add_summary(json_pack("{s:s}", "name", curve->name), &curve->summary));
    }
    json_t *body = page_to_json(TAKE(items), more ? json_pack("[s]", curves.items[curves.count - 1].name) : NULL);
    json_object_set_new(body, "attempts", spans_to_json(spans));
    return reply_json(req, 200, body);
}

enum rc api_curve_window(const struct request *req, struct curve_window *out, struct err *err)
{
    *out = WHOLE_CURVE;
    out->attempt = request_query(req, "attempt");
    if (request_query_int(req, "from", 0, INT64_MAX, &out->from, err) ||
        request_query_int(req, "to", 0, INT64_MAX, &out->to, err))
        return err->code;
    if (out->from <= out->to)
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "from is past to");
    return err_hint(err, "Give the first step as from and the last as to.");
}

static enum rc get_metrics(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct curve_view *view = ARENA_NEW(req->arena, struct curve_view, 1);
    struct curve_window window;
    struct run run;
    int64_t points = 0;
    const char *format = "json";
    if (api_curve_window(req, &window, err) || request_query_int(req, "points", 1, INT64_MAX, &points, err) ||
        api_query_choice(req, "format", "json, csv", &format, err))
        return err->code;

    bool as_csv = text_equal(format, "csv");
    struct strings names = request_query_all(req, "name");
    window.names_only = !names.count && !points && !as_csv && !request_query(req, "from") && !request_query(req, "to");
    if (run_get(&call, api_run_name(req), SCOPE_READ, &run, err) || curve_view_open(&call, &run, window, view, err))
        return err->code;
    if (window.names_only)
        return list_names(req, &call, &run, view, err);
    if (request_query(req, "limit") || request_query(req, "cursor")) {
        err_set(err, RC_BAD_REQUEST, "limit and cursor page the list of names, not points");
        return err_hint(err, "Use points=1000 to thin a curve, or from and to for a part of it.");
    }
    struct curves curves;
    if (names.count ? curve_view_find(&call.sql, view, &names, &curves, err)
                    : curve_view_list(&call.sql, view, NULL, INT64_MAX, &curves, err))
        return err->code;
    return series_reply(req, view, curves, points, as_csv, err);
}

static enum rc list_directions(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct run_name where;
    struct page page;
    struct directions found;
    if (api_query_subject(req, &where, err) || api_page(req, "s", &page, err))
        return err->code;
    const struct run_listing listing = { .project = where.project,
                                         .search = request_query(req, "q"),
                                         .limit = page.limit + 1 };
    if (directions_list(&call, &listing, request_query_all(req, "name"), page_text(&page, 0), &found, err))
        return err->code;
    json_t *next = page_cut(&page, &found.count) ? json_pack("[s]", found.items[found.count - 1].metric) : NULL;
    json_t *items = json_array();
    for (const struct direction *item = found.items; item < found.items + found.count; item++)
        json_array_append_new(items, json_pack("{s:s, s:s, s:s}", "name", item->metric, "mode",
                                               item->highest ? "max" : "min", "mode_from", item->from));
    return reply_json(req, 200, page_to_json(items, next));
}

const struct route api_metrics_routes[] = {
    { .method = "GET",
      .path = "/v1/metric-names",
      .scope = SCOPE_READ,
      .query = "project q name+ " PAGE_QUERY,
      .handle = list_directions,
      .summary = "List the metrics of many runs, and which way each is better",
      .returns = "200:MetricNameList" },
    { .method = "POST",
      .path = RUN_PATH "/metrics",
      .scope = SCOPE_WRITE,
      .query = "attempt name prefix step_offset from to decimal",
      .body = BODY_STREAM,
      .begin = api_log_begin,
      .chunk = api_log_chunk,
      .handle = api_log_finish,
      .summary = "Log metrics, as JSON, JSON Lines, CSV or a TensorBoard event file",
      .takes = "MetricRows|text|bytes",
      .returns = "200:MetricsLogged" },
    { .method = "GET",
      .path = RUN_PATH "/metrics",
      .scope = SCOPE_READ,
      .query = "name+ points from to attempt format " PAGE_QUERY,
      .handle = get_metrics,
      .summary = "List a run's metrics, or read their curves",
      .returns = "200:Metrics|text" },
    { 0 },
};
