#include "server/metrics/tfevents_restarts.h"

#include <stdlib.h>

#include "server/metrics/metric_batch.h"

/* The marks from a file's start up to the next file's. */
struct log_file {
    const struct log_mark *first;
    const struct log_mark *end;
};

struct fate {
    bool is_purged;
    bool is_first_in_file;
};

static int compare_starts(const void *left, const void *right)
{
    const struct log_mark *a = ((const struct log_file *)left)->first;
    const struct log_mark *b = ((const struct log_file *)right)->first;
    if (a->time_us != b->time_us)
        return a->time_us < b->time_us ? -1 : 1;
    return a < b ? -1 : 1;
}

static size_t list_files(struct log_marks marks, struct log_file *out)
{
    size_t count = 0;
    for (const struct log_mark *mark = marks.items; mark < marks.items + marks.count; mark++) {
        if (mark->starts_file)
            out[count++].first = mark;
        out[count - 1].end = mark + 1;
    }
    qsort(out, count, sizeof *out, compare_starts);
    return count;
}

/* Goes from the newest point back, and numbers the points by time. `fates` is indexed by those numbers. */
static void walk_back(struct point_batch *batch, struct log_marks marks, struct fate *fates)
{
    AUTO_FREE struct log_file *files = xcalloc(marks.count, sizeof *files);
    AUTO_FREE uint32_t *next_of_name = xcalloc(batch->names.count, sizeof *next_of_name);
    uint32_t order = (uint32_t)batch->count;
    uint64_t purged_from = UINT64_MAX;
    for (size_t left = list_files(marks, files); left > 0; left--) {
        const struct log_file *file = &files[left - 1];
        uint32_t file_end = order;
        size_t at = file->end < marks.items + marks.count ? file->end->at : batch->count;
        for (const struct log_mark *mark = file->end; mark > file->first;) {
            for (mark--; at > mark->at; at--) {
                struct logged_point *point = &batch->points[at - 1];
                uint32_t next = next_of_name[point->name];
                if (next && next < file_end)
                    fates[next].is_first_in_file = false;
                next_of_name[point->name] = point->order = --order;
                fates[order] = (struct fate){ (uint64_t)point->step >= purged_from, true };
            }
            if (!mark->starts_file)
                purged_from = min_u64(purged_from, mark->step < 0 ? 0 : (uint64_t)mark->step);
        }
    }
}

size_t restarts_apply(struct point_batch *batch, struct log_marks marks)
{
    if (batch->count == 0)
        return 0;
    AUTO_FREE struct fate *fates = xcalloc(batch->count, sizeof *fates);
    walk_back(batch, marks, fates);
    batch_sort(batch);

    size_t kept = 0;
    size_t gone = 0;
    uint32_t newest_restart = 0; /* of this name, at this step or a lower one */
    struct logged_point previous = { .name = UINT32_MAX };
    for (size_t i = 0; i < batch->count; i++) {
        struct logged_point point = batch->points[i];
        if (point.name != previous.name)
            newest_restart = 0;
        if (points_collide(&point, &previous) || fates[point.order].is_first_in_file)
            newest_restart = (uint32_t)max_u64(newest_restart, point.order);
        previous = point;
        if (i + 1 < batch->count && points_collide(&point, &batch->points[i + 1]))
            continue;
        if (fates[point.order].is_purged || point.order < newest_restart)
            gone++;
        else
            batch->points[kept++] = point;
    }
    batch->count = kept;
    return gone;
}
