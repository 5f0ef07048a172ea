#include "server/model/standing.h"

#define AND_IN_C(in_c, in_sql) &&(in_c)
#define HOLDS(RULE) (true RULE(AND_IN_C))

struct standing checkpoint_standing(const struct checkpoint *c, const struct run_settings *settings)
{
    bool healthy = HOLDS(IS_HEALTHY);
    return (struct standing){
        .current = HOLDS(IS_CURRENT),
        .healthy = healthy,
        .may_be_latest = healthy && HOLDS(CONTENDS_FOR_LATEST),
        .may_be_best = healthy && HOLDS(CONTENDS_FOR_BEST),
    };
}

const char *checkpoint_health(const struct checkpoint *checkpoint)
{
    if (checkpoint->damaged)
        return "damaged";
    return checkpoint->nan ? "nan" : "ok";
}
