#include "server/registry/attention.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/db/attention.h"
#include "server/registry/events.h"
#include "server/registry/restart.h"
#include "server/registry/runs.h"

static enum rc foresee(struct call *call, struct run_names names, struct foreseen *out, struct err *err)
{
    struct arena *arena = call->sql.arena;
    *out = (struct foreseen){ ARENA_NEW(arena, int64_t, names.count), ARENA_NEW(arena, int64_t, names.count),
                              ARENA_NEW(arena, int64_t, names.count), names.count };
    for (size_t i = 0; i < names.count; i++) {
        struct run run;
        struct restart restart;
        if (run_get(call, names.items[i], SCOPE_READ, &run, err) || restart_foresee(call, &run, &restart, err))
            return err->code;
        const struct resolved *resume = &restart.resume;
        out->run_ids[i] = run.id;
        out->loaded_pks[i] = resume->checkpoint.pk;
        out->newest_pks[i] = resume->skipped.count ? resume->skipped.items[0].pk : resume->checkpoint.pk;
    }
    return RC_OK;
}

/* Inside a transaction. Nearly always a restart loads `latest`, and one query answers. */
static enum rc find_troubles(struct call *call, const struct run_listing *listing, int64_t run_id, struct troubles *out,
                             struct err *err)
{
    struct foreseen foreseen = { 0 };
    struct run_names unforeseen;
    if (db_troubles(&call->sql, listing, run_id, &foreseen, out, &unforeseen, err) || !unforeseen.count ||
        foresee(call, unforeseen, &foreseen, err))
        return err->code;
    return db_troubles(&call->sql, listing, run_id, &foreseen, out, &unforeseen, err);
}

struct search {
    struct call *call;
    struct run_listing listing;
    struct run run;
    struct troubles found;
};

static enum rc search_work(struct sql *sql, void *context, struct err *err)
{
    (void)sql;
    struct search *search = context;
    return find_troubles(search->call, &search->listing, search->run.id, &search->found, err);
}

static int newest_first(const void *left, const void *right)
{
    const struct troubled_run *a = left;
    const struct troubled_run *b = right;
    return a->at_us != b->at_us ? (a->at_us < b->at_us) - (a->at_us > b->at_us) : (a->id < b->id) - (a->id > b->id);
}

enum rc attention_list(struct call *call, struct run_name where, struct attention *out, struct err *err)
{
    struct search search = { .call = call, .listing.project = where.project };
    *out = (struct attention){ 0 };
    if (runs_narrow(call, &search.listing, err))
        return err->code;
    if (where.run && run_find(call, where, SCOPE_READ, &search.run, err) == RC_RUN_TRASHED)
        err_clear(err);
    if (err->code || (where.run && !search.run.id) || db_snapshot(&call->sql, search_work, &search, err))
        return err->code;

    out->runs = ARENA_NEW(call->sql.arena, struct troubled_run, search.found.count + 1);
    for (size_t i = 0; i < search.found.count; i++) {
        struct trouble *trouble = &search.found.items[i];
        if (i == 0 || trouble->run_id != trouble[-1].run_id)
            out->runs[out->count++] = (struct troubled_run){ trouble->run_id, trouble->at_us, { trouble, 0 } };
        out->runs[out->count - 1].reasons.count++;
    }
    qsort(out->runs, out->count, sizeof *out->runs, newest_first);
    return RC_OK;
}

static const char *why_refused(enum rc code)
{
    if (code == RC_OVER_QUOTA)
        return " because the project is over its quota";
    if (code == RC_NO_SPACE)
        return " because the registry's disk is full";
    if (code == RC_TOO_LARGE)
        return " because it is too large";
    if (code == RC_FORBIDDEN)
        return " for lack of permission";
    return rc_status(code) == rc_status(RC_BAD_CONTENT) ? " because its files are broken or incomplete" : "";
}

/* A doubt's own message may name a parameter, or a hundred files. */
static const char *why_doubted(const char *code)
{
    if (text_equal(code, "no_weights"))
        return "seems to have no weights";
    if (text_equal(code, "shrunk"))
        return "is smaller than earlier saves or looks unfinished";
    return text_equal(code, "unchecked") ? "was not fully checked" : "has a file that is not what its name promises";
}

static const char *divergence_sentence(struct arena *arena, const struct trouble *trouble)
{
    if (text_equal(trouble->cause, "loss"))
        return arena_printf(arena, "The last value of %s, at step %" PRId64 ", is not finite.", trouble->metric,
                            trouble->step);
    return arena_printf(arena, "The newest save, at step %" PRId64 ", %s.", trouble->step,
                        text_equal(trouble->cause, "nan") ? "holds NaN" : "has a loss or tensors that are not finite");
}

const char *trouble_sentence(struct arena *arena, const struct trouble *trouble)
{
    const char *code = trouble->code;
    int64_t step = trouble->step;
    if (text_equal(code, "diverged"))
        return divergence_sentence(arena, trouble);
    if (text_equal(code, "doubted"))
        return arena_printf(arena, "A restart would load step %" PRId64 ", which %s.", step,
                            why_doubted(trouble->cause));
    if (text_equal(code, "refused"))
        return arena_printf(arena, "A save was refused%s, and none has been stored since.",
                            why_refused(rc_from_name(trouble->cause)));
    if (text_equal(code, "damaged") && trouble->count == 1)
        return arena_printf(arena, "Stored files of the checkpoint at step %" PRId64 " are lost or changed.", step);
    if (text_equal(code, "damaged"))
        return arena_printf(arena,
                            "Stored files of %" PRId64 " checkpoints, up to step %" PRId64 ", are lost or changed.",
                            trouble->count, step);
    const char *what = text_equal(code, "lost")      ? "stopped sending heartbeats"
                       : text_equal(code, "stalled") ? "is alive, but stopped making progress"
                                                     : "failed";
    return step < 0 ? arena_printf(arena, "The job %s before its first step.", what)
                    : arena_printf(arena, "The job %s after step %" PRId64 ".", what, step);
}

const char *attention_seq(struct arena *arena, struct troubles reasons)
{
    struct strings parts = { 0 };
    for (size_t i = 0; i < reasons.count; i++)
        strings_add(arena, &parts, arena_printf(arena, "%s:%" PRId64, reasons.items[i].code, reasons.items[i].at_us));
    return strings_join(arena, &parts, ",");
}

/* `out` gets each code with its time. */
static enum rc parse_seq(struct arena *arena, const char *seq, json_t *out, struct err *err)
{
    const struct strings parts = strings_split(arena, seq, ',');
    bool is_right = parts.count > 0;
    for (size_t i = 0; is_right && i < parts.count; i++) {
        const char *colon = strchr(parts.items[i], ':');
        int64_t at_us = 0;
        is_right = colon && parse_i64(colon + 1, &at_us) &&
                   json_set_counted(out, parts.items[i], (size_t)(colon - parts.items[i]), json_integer(at_us));
    }
    if (is_right)
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "seq is not one that GET /v1/attention gave out");
    return err_hint(err, "send the \"seq\" of the run's item as it is");
}

struct dismissal {
    const json_t *seen;
    struct strings *out;
};

static enum rc dismiss_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct dismissal *dismissal = context;
    const struct run_listing own = { .project_ids = &run->project.id, .project_count = 1 };
    struct strings *codes = dismissal->out;
    struct troubles present;
    *codes = (struct strings){ 0 };
    if (find_troubles(call, &own, run->id, &present, err))
        return err->code;
    for (const struct trouble *trouble = present.items; trouble < present.items + present.count; trouble++) {
        if (trouble->at_us > json_integer_value(json_object_get(dismissal->seen, trouble->code)))
            continue;
        if (db_trouble_dismiss(&call->sql, trouble, err))
            return err->code;
        strings_add(call->sql.arena, codes, trouble->code);
    }
    if (codes->count == 0)
        return RC_OK;
    return event_record_data(call, run, "dismissed", NULL,
                             arena_printf(call->sql.arena, "%s dismissed these warnings: %s.", call->caller->name,
                                          strings_join(call->sql.arena, codes, ", ")),
                             json_pack("{s:o}", "reasons", strings_to_json(codes)), err);
}

enum rc attention_dismiss(struct call *call, struct run_name name, const char *seq, struct strings *out,
                          struct err *err)
{
    AUTO_JSON json_t *seen = json_object();
    if (parse_seq(call->sql.arena, seq, seen, err))
        return err->code;
    return run_write(call, name, SCOPE_WRITE, RUN_EXISTING, dismiss_work, &(struct dismissal){ seen, out }, err);
}
