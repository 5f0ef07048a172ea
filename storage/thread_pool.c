#include "storage/thread_pool.h"

#include <pthread.h>
#include <stdlib.h>

struct thread_pool {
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

static struct task *unqueue(struct thread_pool *pool, struct task **link)
{
    struct task *task = *link;
    *link = task->next;
    if (!task->next)
        pool->queue_end = link;
    pool->queued--;
    return task;
}

static void *work(void *context)
{
    struct thread_pool *pool = context;
    pthread_mutex_lock(&pool->lock);
    while (pool->queue || !pool->ending) {
        if (pool->queue) {
            struct task *task = unqueue(pool, &pool->queue);
            pthread_mutex_unlock(&pool->lock);
            task->run(task);
            pthread_mutex_lock(&pool->lock);
        } else {
            pool->idle++;
            pthread_cond_wait(&pool->wake, &pool->lock);
            pool->idle--;
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct thread_pool *thread_pool_new(unsigned most_threads)
{
    struct thread_pool *pool = xcalloc(1, sizeof *pool + most_threads * sizeof(pthread_t));
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    pool->queue_end = &pool->queue;
    pool->most_threads = most_threads;
    return pool;
}

bool thread_pool_submit(struct thread_pool *pool, struct task *task)
{
    pthread_mutex_lock(&pool->lock);
    if (pool->queued >= pool->idle && pool->started < pool->most_threads &&
        pthread_create(&pool->threads[pool->started], NULL, work, pool) == 0)
        pool->started++;
    bool accepted = pool->started > 0;
    if (accepted) {
        task->next = NULL;
        *pool->queue_end = task;
        pool->queue_end = &task->next;
        pool->queued++;
        pthread_cond_signal(&pool->wake);
    }
    pthread_mutex_unlock(&pool->lock);
    return accepted;
}

bool thread_pool_withdraw(struct thread_pool *pool, struct task *task)
{
    pthread_mutex_lock(&pool->lock);
    struct task **link = &pool->queue;
    while (*link && *link != task)
        link = &(*link)->next;
    bool found = *link != NULL;
    if (found)
        unqueue(pool, link);
    pthread_mutex_unlock(&pool->lock);
    return found;
}

void thread_pool_free(struct thread_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->ending = true;
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->started; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
