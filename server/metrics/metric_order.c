#include "server/metrics/metric_order.h"

#include <math.h>

#define ADD_A_STEP "Give every row a step that counts over the whole run, and call it step."

void row_order_note(struct row_order *order, struct arena *arena, const struct row_place *place)
{
    order->turns += !order->turns || place->step != order->step;
    order->step = place->step;
    order->steps_are_epochs = place->step_is_epoch;
    if (place->run && !order->runs[1] && !text_equal(place->run, order->runs[0]))
        order->runs[order->runs[0] != NULL] = arena_strdup(arena, place->run);
    if (isnan(place->epoch))
        return;
    if (order->has_epoch && place->epoch > order->epoch && place->step < order->step_in_epoch &&
        !order->restarting_name)
        order->restarting_name = arena_strdup(arena, place->step_name);
    order->has_epoch = true;
    order->epoch = place->epoch;
    order->step_in_epoch = place->step;
}

struct crowding {
    size_t replaced; /* points that a later one overwrites */
    uint32_t fullest_name;
    size_t fullest_count;
};

static struct crowding measure_crowding(struct point_batch *batch)
{
    struct crowding crowding = { 0 };
    size_t count = 0;
    batch_sort(batch);
    for (size_t i = 0; i < batch->count; i++) {
        const struct logged_point *point = &batch->points[i];
        crowding.replaced += i > 0 && points_collide(point, point - 1);
        count = i > 0 && point->name == point[-1].name ? count + 1 : 1;
        if (count > crowding.fullest_count) {
            crowding.fullest_name = point->name;
            crowding.fullest_count = count;
        }
    }
    return crowding;
}

/* A job that resumes repeats a few of its steps, and the later rows rightly win. So only a large share is refused. */
enum rc row_order_check(const struct row_order *order, struct batch_builder *builder, struct err *err)
{
    struct point_batch *batch = &builder->batch;
    if (!order->steps_are_epochs && !order->restarting_name && !order->runs[1])
        return RC_OK;
    struct crowding crowding = measure_crowding(batch);
    if (crowding.replaced == 0)
        return RC_OK;

    bool loses_much = 3 * crowding.replaced >= batch->count;
    if (order->runs[1] && loses_much) {
        err_set(err, RC_BAD_REQUEST, "the rows come from several runs, such as '%.60s' and '%.60s', at the same steps",
                order->runs[0], order->runs[1]);
        return err_hint(err, "Export one run at a time, and send each to a run of its own.");
    }
    if (order->restarting_name && loses_much) {
        err_set(err, RC_BAD_REQUEST, "%s starts again in each epoch, so the epochs would overwrite each other",
                order->restarting_name);
        return err_hint(err, ADD_A_STEP);
    }
    if (order->steps_are_epochs && crowding.fullest_count > order->turns + max_u64(1, order->turns / 2)) {
        err_set(err, RC_BAD_REQUEST, "the rows have no step, and an epoch has several values of '%s'",
                batch->names.items[crowding.fullest_name]);
        return err_hint(err, ADD_A_STEP " If they are training and validation rows, name their metrics apart.");
    }
    batch_notice(builder, "Some rows share a step, and the later ones won: left out %zu value%s.", crowding.replaced,
                 plural(crowding.replaced));
    return RC_OK;
}
