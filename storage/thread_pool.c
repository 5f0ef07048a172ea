#include "storage/thread_pool.h"

#include <pthread.h>
#include <stdlib.h>

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct task *queue;
    struct task **queue_end;
    unsigned queued;
    unsigned idle;
    unsigned started;
    unsigned most_threads;
    bool ending;
    pthread_t threads[];
};

static struct task *unqueue(struct workers *workers, struct task **link)
{
    struct task *task = *link;
    *link = task->next;
    if (!task->next)
        workers->queue_end = link;
    workers->queued--;
    return task;
}

static void *work(void *context)
{
    struct workers *workers = context;
    pthread_mutex_lock(&workers->lock);
    while (workers->queue || !workers->ending) {
        if (workers->queue) {
            struct task *task = unqueue(workers, &workers->queue);
            pthread_mutex_unlock(&workers->lock);
            task->run(task);
            pthread_mutex_lock(&workers->lock);
        } else {
            workers->idle++;
            pthread_cond_wait(&workers->wake, &workers->lock);
            workers->idle--;
        }
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

struct workers *workers_new(unsigned most_threads)
{
    struct workers *workers = xcalloc(1, sizeof *workers + most_threads * sizeof(pthread_t));
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->wake, NULL);
    workers->queue_end = &workers->queue;
    workers->most_threads = most_threads;
    return workers;
}

bool workers_submit(struct workers *workers, struct task *task)
{
    pthread_mutex_lock(&workers->lock);
    if (workers->queued >= workers->idle && workers->started < workers->most_threads &&
        pthread_create(&workers->threads[workers->started], NULL, work, workers) == 0)
        workers->started++;
    bool accepted = workers->started > 0;
    if (accepted) {
        task->next = NULL;
        *workers->queue_end = task;
        workers->queue_end = &task->next;
        workers->queued++;
        pthread_cond_signal(&workers->wake);
    }
    pthread_mutex_unlock(&workers->lock);
    return accepted;
}

bool workers_withdraw(struct workers *workers, struct task *task)
{
    pthread_mutex_lock(&workers->lock);
    struct task **link = &workers->queue;
    while (*link && *link != task)
        link = &(*link)->next;
    bool found = *link != NULL;
    if (found)
        unqueue(workers, link);
    pthread_mutex_unlock(&workers->lock);
    return found;
}

void workers_free(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->ending = true;
    pthread_cond_broadcast(&workers->wake);
    pthread_mutex_unlock(&workers->lock);
    for (unsigned i = 0; i < workers->started; i++)
        pthread_join(workers->threads[i], NULL);
    pthread_cond_destroy(&workers->wake);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}
