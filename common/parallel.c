#include "common/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

struct crew {
    size_t count;
    parallel_fn *work;
    void *context;
    atomic_size_t next;
    atomic_bool failed;
    struct err *first_failure;
};

static void *work_until_done(void *argument)
{
    struct crew *crew = argument;
    while (!atomic_load(&crew->failed)) {
        size_t index = atomic_fetch_add(&crew->next, 1);
        if (index >= crew->count)
            break;
        AUTO_ERR struct err err = { 0 };
        if (crew->work(crew->context, index, &err) && !atomic_exchange(&crew->failed, true))
            err_copy(crew->first_failure, &err);
    }
    return NULL;
}

enum rc parallel_for(size_t count, size_t threads, parallel_fn *work, void *context, struct err *err)
{
    struct crew crew = { .count = count, .work = work, .context = context, .first_failure = err };
    size_t wanted = max_u64(min_u64(threads, count), 1);
    AUTO_FREE pthread_t *others = xcalloc(wanted, sizeof *others);
    size_t started = 0;
    while (started + 1 < wanted && pthread_create(&others[started], NULL, work_until_done, &crew) == 0)
        started++;
    work_until_done(&crew);
    for (size_t i = 0; i < started; i++)
        pthread_join(others[i], NULL);
    return crew.failed ? err->code : RC_OK;
}
