#include "server/registry/ranking.h"

#include "common/names.h"
#include "server/db/curves.h"
#include "server/db/spans.h"
#include "server/registry/runs.h"

enum {
    MOST_CURVES_OF_A_RUN = 100
};

enum rc runs_rank(struct call *call, const struct run_listing *listing, const char *metric, double after_value,
                  struct ranks *out, struct err *err)
{
    struct run_listing visible = *listing;
    if (runs_narrow(call, &visible, err) || name_check_metric(metric, err))
        return err->code;
    return db_runs_rank(&call->sql, &visible, metric, after_value, out, err);
}

enum rc runs_progress(struct call *call, const struct run_summary *runs, size_t count, const struct strings *names,
                      struct run_progress **out, struct err *err)
{
    int64_t *ids = ARENA_NEW(call->sql.arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        ids[i] = runs[i].run.id;
    const int64_t *last_steps = NULL;
    struct curves curves = { 0 };
    const struct strings *only = strings_contain(names, "*") ? NULL : names;
    if (db_spans_last_steps(&call->sql, ids, count, &last_steps, err) ||
        (names->count && db_curves_of_runs(&call->sql, ids, count, only, MOST_CURVES_OF_A_RUN, &curves, err)))
        return err->code;

    struct run_progress *progress = ARENA_NEW(call->sql.arena, struct run_progress, count);
    size_t next = 0;
    for (size_t i = 0; i < count; i++) {
        progress[i].last_step = last_steps[i];
        for (; next < curves.count && curves.items[next].run_id == ids[i]; next++)
            if (progress[i].curves.count++ == 0)
                progress[i].curves.items = &curves.items[next];
    }
    *out = progress;
    return RC_OK;
}
