/* Tells which of a run's saves are torn, by their own names and by those of their neighbours.
 *
 * Every reason is one that layouts.h gives for a checkpoint that is uploaded. What is added here is the choice of the
 * saves to compare with: the last two that are whole, and the next two that are not refused. */
#include <stdlib.h>
#include <string.h>

#include "common/names.h"
#include "server/layouts/finds.h"
#include "server/layouts/layouts.h"

static const char NEIGHBOURS_HAVE[] = "its neighbours have";

/* Shapes, the nearest first; NULL where there is none. */
struct neighbours {
    json_t *before[2];
    json_t *after[2];
};

static json_int_t ranks_in(const json_t *family)
{
    return json_integer_value(json_object_get(family, "ranks"));
}

static void cap_family(json_t *family, int64_t ranks)
{
    if (ranks_in(family) > ranks)
        json_object_set_new(family, "ranks", json_integer(ranks));
}

/* When the user gives the number of ranks, a neighbour's is of no account. */
static const char *lacks_part(const struct finds *finds, const json_t *shape, const json_t *other)
{
    AUTO_JSON json_t *capped = other && finds->question->ranks ? json_deep_copy(other) : NULL;
    const char *role;
    json_t *family;
    json_object_foreach (json_object_get(capped, "roles"), role, family)
        cap_family(family, finds->question->ranks);
    cap_family(json_object_get(capped, "ranks"), finds->question->ranks);
    return other ? layouts_lacks_part(finds->arena, shape, capped ? capped : other, NEIGHBOURS_HAVE) : NULL;
}

/* Fewer ranks of files that it has itself are never taken on trust. */
static const char *lacks_ranks(const struct finds *finds, const json_t *shape, const json_t *other)
{
    const json_t *has = json_object_get(shape, "ranks");
    const json_t *had = json_object_get(other, "ranks");
    bool fewer = has && text_equal(json_member_text(has, "file"), json_member_text(had, "file")) &&
                 ranks_in(has) < ranks_in(had) && !finds->question->ranks;
    return fewer ? lacks_part(finds, shape, other) : NULL;
}

/* One neighbour may have an extra file, so a second has to agree. The save before is believed if it is the only one. */
static const char *lacks_what_others_have(const struct finds *finds, const json_t *shape, const struct neighbours *near)
{
    const json_t *first = near->before[0] ? near->before[0] : near->after[0];
    const json_t *second = near->before[1] ? near->before[1] : near->after[near->before[0] ? 0 : 1];
    if (second ? !lacks_part(finds, shape, second) : !near->before[0])
        return NULL;
    return lacks_part(finds, shape, first);
}

/* A flaw that the neighbours share is the job's habit. */
static const char *has_own_flaw(const json_t *shape, const struct neighbours *near)
{
    if (near->before[0])
        return layouts_looks_unfinished(shape, near->before[0]);
    const char *flaw = layouts_looks_unfinished(shape, near->after[0]);
    return flaw || !near->after[1] ? flaw : layouts_looks_unfinished(shape, near->after[1]);
}

static const char *judge_save(const struct finds *finds, const struct found_save *save, const struct neighbours *near)
{
    const struct contents *contents = save->contents;
    const json_t *shape = contents->shape;
    if (!contents->count || contents->refusal)
        return contents->count ? contents->refusal : "it is empty";
    const char *reason = has_own_flaw(shape, near);
    if (reason || save->is_final || !(save->is_folder || save_sets_the_norm(save)))
        return reason;
    if (contents->rank_files && (int64_t)contents->rank_files < finds->question->ranks)
        return arena_printf(finds->arena, "it has %zu of %s, not %lld", contents->rank_files,
                            json_member_text(json_object_get(shape, "ranks"), "file"),
                            (long long)finds->question->ranks);
    reason = lacks_ranks(finds, shape, near->before[0] ? near->before[0] : near->after[0]);
    if (!reason && !near->before[0])
        reason = lacks_ranks(finds, shape, near->after[1]);
    return reason || save->name.by_choice ? reason : lacks_what_others_have(finds, shape, near);
}

static void remember(json_t *nearest[2], json_t *shape)
{
    nearest[1] = nearest[0];
    nearest[0] = shape;
}

/* One of the last saves that the run took, as the caller describes it. */
struct earlier {
    const char *name;
    int64_t step;
    const struct contents *contents;
    bool on_disk;
};

static bool is_same_save(const struct earlier *earlier, const struct found_save *save)
{
    return text_equal(earlier->name, path_base(save->path)) && earlier->contents->count == save->contents->count;
}

static size_t find_earlier(struct finds *finds, const struct found_run *run, struct earlier out[2])
{
    const json_t *given = json_object_get(finds->question->earlier, run->home);
    size_t count = min_u64(json_array_size(given), 2);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(given, i);
        out[i] = (struct earlier){ json_member_text(item, "name"), json_integer_value(json_object_get(item, "step")),
                                   finds_contents_of(finds, json_object_get(item, "files")), false };
        for (size_t j = 0; j < run->save_count; j++)
            out[i].on_disk |= is_same_save(&out[i], run->saves[j]);
    }
    return count;
}

/* The saves are of one kind, in one folder, and in order. */
static void judge_series(struct finds *finds, struct found_save *const *saves, size_t count,
                         const struct earlier *earlier, size_t earlier_count)
{
    AUTO_FREE struct neighbours *near = xcalloc(count, sizeof *near);
    json_t *nearest[2] = { NULL, NULL };
    for (size_t i = count; i-- > 0;) {
        memcpy((void *)near[i].after, (const void *)nearest, sizeof nearest);
        if (save_sets_the_norm(saves[i]) && saves[i]->contents->count && !saves[i]->contents->refusal)
            remember(nearest, saves[i]->contents->shape);
    }
    nearest[0] = nearest[1] = NULL;
    size_t next_earlier = 0;
    for (size_t i = 0; i < count; i++) {
        struct found_save *save = saves[i];
        /* The job may keep only its newest save. */
        for (; next_earlier < earlier_count &&
               (save->name.naming != NAMING_STEP || earlier[next_earlier].step < save->name.number);
             next_earlier++)
            if (!earlier[next_earlier].on_disk && earlier[next_earlier].contents->count)
                remember(nearest, earlier[next_earlier].contents->shape);
        memcpy((void *)near[i].before, (const void *)nearest, sizeof nearest);
        save->torn = judge_save(finds, save, &near[i]);
        bool was_taken = false;
        for (size_t j = 0; j < earlier_count; j++)
            was_taken |= is_same_save(&earlier[j], save);
        if ((!save->torn || was_taken) && save_sets_the_norm(save))
            remember(nearest, save->contents->shape);
    }
}

static int compare_series(const struct found_save *a, const struct found_save *b)
{
    return a->is_folder != b->is_folder ? a->is_folder - b->is_folder : strcmp(a->place, b->place);
}

/* Takes pointers into the run's list, whose order they keep within a series. */
static int by_series(const void *left, const void *right)
{
    struct found_save *const *a = *(struct found_save *const *const *)left;
    struct found_save *const *b = *(struct found_save *const *const *)right;
    int order = compare_series(*a, *b);
    return order ? order : (a > b) - (a < b);
}

void finds_judge_saves(struct finds *finds, struct found_run *run)
{
    struct earlier earlier[2];
    size_t earlier_count = find_earlier(finds, run, earlier);
    struct found_save ***order = ARENA_NEW(finds->arena, struct found_save **, run->save_count);
    struct found_save **series = ARENA_NEW(finds->arena, struct found_save *, run->save_count);
    for (size_t i = 0; i < run->save_count; i++)
        order[i] = &run->saves[i];
    qsort((void *)order, run->save_count, sizeof *order, by_series);
    for (size_t start = 0, end = 0; start < run->save_count; start = end) {
        for (; end < run->save_count && !compare_series(*order[start], *order[end]); end++)
            series[end] = *order[end];
        judge_series(finds, series + start, end - start, earlier, earlier_count);
    }
}
