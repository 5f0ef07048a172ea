#include "server/hub/history.h"

#include "server/registry/branches.h"
#include "server/registry/checkpoints.h"

enum {
    HISTORY_PAGE = 1000,
    MAX_HISTORY = 10000,
};

static json_t *title_of(const struct run *run, const struct checkpoint *checkpoint)
{
    const char *note = json_member_text(checkpoint->meta, "note");
    if (!checkpoint->pk || (run->versioned && note))
        return json_string(checkpoint->pk ? note : "initial commit");
    return json_sprintf("%s %lld", run->versioned ? "Version" : "Step", (long long)checkpoint->step);
}

static json_t *commit_to_json(const struct run *run, const struct checkpoint *checkpoint)
{
    AUTO_BUF struct buf message = { 0 };
    const char *description = json_member_text(checkpoint->meta, "description");
    if (!run->versioned)
        buf_printf(&message, "attempt %s", checkpoint->attempt);
    else if (description)
        buf_puts(&message, description);
    for (size_t i = 0; i < checkpoint->metrics.count && !run->versioned; i++) {
        char number[NUMBER_TEXT_SIZE];
        buf_printf(&message, "\n%s=%s", checkpoint->metrics.names[i],
                   format_double(checkpoint->metrics.values[i], number));
    }
    return json_pack("{s:s, s:o, s:s, s:o, s:[{s:s}]}", "id", checkpoint->id, "title", title_of(run, checkpoint),
                     "message", buf_text(&message), "date", json_from_time(checkpoint->created_us), "authors", "user",
                     checkpoint->saved_by);
}

/* Adds the commits of a branch, and leaves `commit` on the first that is of none. One that is gone ends the list. */
static enum rc add_branch(struct call *call, const struct run *run, struct checkpoint *commit, json_t *commits,
                          struct err *err)
{
    while (run->versioned && commit->extra && json_array_size(commits) < MAX_HISTORY) {
        const char *parent = json_member_text(commit->meta, "parent_commit");
        json_array_append_new(commits, commit_to_json(run, commit));
        if (!parent || revision_resolve(call, run, parent, commit, err) == RC_NO_REF) {
            err_clear(err);
            *commit = (struct checkpoint){ 0 };
        }
        if (err->code)
            return err->code;
    }
    return RC_OK;
}

enum rc hub_history(struct call *call, const struct run *run, const struct checkpoint *newest, json_t **out,
                    struct err *err)
{
    struct checkpoint first = *newest;
    json_t *commits = *out = arena_json(call->sql.arena, json_array());
    if (add_branch(call, run, &first, commits, err))
        return err->code;
    struct checkpoints page = { &first, first.pk != 0 };
    if (first.pk)
        json_array_append_new(commits, commit_to_json(run, &first));
    while (page.count > 0 && json_array_size(commits) < MAX_HISTORY) {
        const struct checkpoint *last = &page.items[page.count - 1];
        struct checkpoint_listing listing = { .state = "complete",
                                              .descending = true,
                                              .limit = HISTORY_PAGE,
                                              .after_attempt_id = last->attempt_id,
                                              .after_step = last->step,
                                              .after_pk = last->pk };
        if (checkpoints_list(call, run, &listing, &page, err))
            return err->code;
        for (size_t i = 0; i < page.count; i++)
            if (!page.items[i].abandoned && !(run->versioned && page.items[i].extra))
                json_array_append_new(commits, commit_to_json(run, &page.items[i]));
    }
    if (!run->versioned || revision_resolve(call, run, run_empty_commit(call->sql.arena, run), &first, err))
        return err->code;
    json_array_append_new(commits, commit_to_json(run, &first));
    return RC_OK;
}
