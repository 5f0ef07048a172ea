#include "server/registry/tag_history.h"

#include "common/names.h"
#include "server/db/branches.h"
#include "server/db/checkpoints.h"
#include "server/db/tags.h"
#include "server/registry/refs.h"
#include "server/registry/runs.h"
#include "server/registry/slim_record.h"

enum rc tags_note_move(struct call *call, const struct run *run, struct strings tags, const struct checkpoint *from,
                       const struct checkpoint *to, const char *cause, struct err *err)
{
    const struct tag_move move = {
        .actor = call->caller->name,
        .cause = cause,
        .from_id = from ? from->id : NULL,
        .from_step = from ? from->step : 0,
        .to_id = to ? to->id : NULL,
        .to_step = to ? to->step : 0,
    };
    return tags.count ? db_tag_moves_add(&call->sql, run->id, &tags, &move, err) : RC_OK;
}

enum rc names_follow(struct call *call, const struct run *run, const struct checkpoint *from,
                     const struct checkpoint *to, const char *cause, struct err *err)
{
    if (run->versioned && db_branches_move(&call->sql, run->id, from->id, to->id, err))
        return err->code;
    return tags_note_move(call, run, from->tags, from, to, cause, err);
}

/* Since the tag left it, it may have been appended to or slimmed. */
static enum rc find_way_back(struct call *call, const struct run *run, const char *tag, const char **out,
                             struct err *err)
{
    struct tag_moves last;
    struct checkpoint former = { 0 };
    if (db_tag_moves_page(&call->sql, run->id, tag, true, 0, 1, &last, err))
        return err->code;
    *out = last.count ? last.items->from_id : NULL;
    if ((*out && checkpoint_find_by_id(call, run->project.id, *out, &former, err)) ||
        (former.pk && ref_follow_appends(call, &former, &former, err)))
        return err->code;
    *out = former.pk ? former.id : *out;
    return RC_OK;
}

struct asking {
    struct call *call;
    struct run run;
    const char *tag;
    int64_t before;
    int64_t limit;
    struct tag_history *out;
};

static enum rc history_work(struct sql *sql, void *context, struct err *err)
{
    const struct asking *asking = context;
    const struct run *run = &asking->run;
    struct tag_history *out = asking->out;
    struct checkpoint now;
    if (db_checkpoint_by_tag(sql, run->id, asking->tag, &now, err) ||
        db_tag_moves_page(sql, run->id, asking->tag, false, asking->before, asking->limit, &out->moves, err))
        return err->code;
    out->on = now.state == STATE_COMPLETE ? now.id : NULL;
    if (now.pk || out->moves.count || asking->before)
        return find_way_back(asking->call, run, asking->tag, &out->back, err);
    err_set(err, RC_NO_REF, "run %s/%s has never had a tag %s", run->project.name, run->name, asking->tag);
    return err_hint(err, "GET %s/tags lists its tags", run_path(sql->arena, run));
}

enum rc tag_history(struct call *call, struct run_name name, const char *tag, int64_t before, int64_t limit,
                    struct tag_history *out, struct err *err)
{
    struct asking asking = { .call = call, .tag = tag, .before = before, .limit = limit, .out = out };
    if (run_get(call, name, SCOPE_READ, &asking.run, err) || name_check_tag(tag, err))
        return err->code;
    return db_snapshot(&call->sql, history_work, &asking, err);
}
