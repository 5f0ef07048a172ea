#include "server/model/standing.h"

#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <stdlib.h>

#define AND_IN_C(in_c, in_sql) &&(in_c)
#define HOLDS(RULE) (true RULE(AND_IN_C))

static regex_t loss_names;
static regex_t not_loss_names;

static void compile_loss_names(void)
{
    if (regcomp(&loss_names, LOSS_NAMES, REG_EXTENDED | REG_ICASE | REG_NOSUB) ||
        regcomp(&not_loss_names, NOT_LOSS_NAMES, REG_EXTENDED | REG_ICASE | REG_NOSUB))
        abort();
}

bool metric_is_loss(const char *name)
{
    static pthread_once_t compiled = PTHREAD_ONCE_INIT;
    pthread_once(&compiled, compile_loss_names);
    return regexec(&loss_names, name, 0, NULL, 0) == 0 && regexec(&not_loss_names, name, 0, NULL, 0) != 0;
}

const char *checkpoint_bad_loss(const struct checkpoint *checkpoint)
{
    for (size_t i = 0; i < checkpoint->metrics.count; i++)
        if (!isfinite(checkpoint->metrics.values[i]) && metric_is_loss(checkpoint->metrics.names[i]))
            return checkpoint->metrics.names[i];
    return NULL;
}

json_t *checkpoint_doubts(const struct checkpoint *checkpoint)
{
    json_t *doubts = checkpoint->doubts ? json_copy(checkpoint->doubts) : json_array();
    const char *loss = checkpoint_bad_loss(checkpoint);
    if (loss)
        json_array_append_new(
            doubts, json_pack("{s:s, s:s+}", "code", "diverged", "message", loss, " is not finite at its step"));
    return doubts;
}

struct standing checkpoint_standing(const struct checkpoint *c, const struct run_settings *settings)
{
    bool healthy = HOLDS(IS_HEALTHY);
    return (struct standing){
        .current = HOLDS(IS_CURRENT),
        .healthy = healthy,
        .may_be_latest = healthy && HOLDS(CONTENDS_FOR_LATEST),
        .may_be_best = healthy && HOLDS(CONTENDS_FOR_BEST),
        .doubt = c->doubt_level < DOUBT_BAD_LOSS && checkpoint_bad_loss(c) ? DOUBT_BAD_LOSS : c->doubt_level,
    };
}

const char *checkpoint_kind(const struct checkpoint *checkpoint)
{
    if (checkpoint->extra)
        return "extra";
    return checkpoint->crash ? "crash" : "regular";
}

const char *checkpoint_health(const struct checkpoint *checkpoint)
{
    if (checkpoint->damaged)
        return "damaged";
    return checkpoint->nan ? "nan" : "ok";
}
