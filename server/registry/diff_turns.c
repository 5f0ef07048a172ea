#include "server/registry/diff_turns.h"

#include <stdlib.h>

#include "common/lines.h"
#include "common/stats.h"

enum {
    MOST_PER_CALLER = 16, /* at work or waiting; each holds a connection */
    PATIENCE_S = 30,
};

STAT_GAUGE(running, "ckptd_diffs_running", "Comparisons of tensors that are at work.");
STAT_GAUGE(waiting, "ckptd_diffs_waiting", "Comparisons of tensors that wait for their turn.");

/* A comparison passes these in order. */
struct diff_turns {
    struct lines *admitted; /* by caller */
    struct lines *first;    /* by caller */
    struct lines *at_work;  /* one line for all */
};

struct diff_turns *diff_turns_new(size_t most_at_once)
{
    struct diff_turns *turns = xmalloc(sizeof(*turns));
    *turns = (struct diff_turns){ lines_new(MOST_PER_CALLER, 0), lines_new(1, 0), lines_new(most_at_once, 0) };
    return turns;
}

void diff_turns_free(struct diff_turns *turns)
{
    if (!turns)
        return;
    lines_free(turns->admitted);
    lines_free(turns->first);
    lines_free(turns->at_work);
    free(turns);
}

static void leave(void *line)
{
    line_leave(line);
}

static bool enter(struct lines *lines, const char *key, int64_t patience_s, struct arena *holder)
{
    struct line *line = lines_enter(lines, key, patience_s * 1000);
    if (line)
        arena_defer(holder, leave, line);
    return line != NULL;
}

static void count_down(void *gauge)
{
    stat_add(gauge, -1);
}

enum rc diff_turn_take(struct diff_turns *turns, const char *caller, struct arena *holder, struct err *err)
{
    if (!enter(turns->admitted, caller, 0, holder)) {
        err_set(err, RC_BUSY, "you have %d comparisons of tensors under way already", MOST_PER_CALLER);
        return err_hint(err, "They are worked on one at a time, so ask again when one has ended.");
    }
    stat_add(&waiting, 1);
    bool has_turn = enter(turns->first, caller, PATIENCE_S, holder) && enter(turns->at_work, "", PATIENCE_S, holder);
    stat_add(&waiting, -1);
    if (!has_turn)
        return err_set(err, RC_BUSY, "other comparisons of tensors kept the server busy for %d s", PATIENCE_S);
    stat_add(&running, 1);
    arena_defer(holder, count_down, &running);
    return RC_OK;
}
