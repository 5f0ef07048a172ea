#include "server/registry/events.h"

#include "server/db/events.h"

enum rc event_record_data(struct call *call, const struct run *run, const char *action,
                          const struct checkpoint *checkpoint, const char *detail, json_t *data, struct err *err)
{
    const struct event event = {
        .project = run->project.name,
        .run = run->name,
        .actor = call->caller->name,
        .action = action,
        .checkpoint_id = checkpoint ? checkpoint->id : NULL,
        .step = checkpoint ? checkpoint->step : -1,
        .detail = detail,
        .data = arena_json(call->sql.arena, data),
    };
    return db_event_add(&call->sql, &event, err);
}

enum rc event_record(struct call *call, const struct run *run, const char *action, const struct checkpoint *checkpoint,
                     const char *detail, struct err *err)
{
    return event_record_data(call, run, action, checkpoint, detail, NULL, err);
}
