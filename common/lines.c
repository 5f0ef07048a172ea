#include "common/lines.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/clock.h"

struct waiter {
    pthread_cond_t woken; /* its own, so that a free slot wakes one thread and not thousands */
    bool is_inside;
    TAILQ_ENTRY(waiter) link;
};

struct line {
    char *key;
    struct lines *owner;
    size_t inside;
    int64_t moved_ms;
    TAILQ_HEAD(, waiter) waiters;
};

struct lines {
    size_t share;
    size_t common;
    pthread_mutex_t lock;
    void *tree; /* of struct line, by key */
    size_t inside;
    bool closed;
};

struct lines *lines_new(size_t share, size_t common)
{
    struct lines *lines = xcalloc(1, sizeof *lines);
    lines->share = max_u64(share, 1);
    lines->common = common;
    pthread_mutex_init(&lines->lock, NULL);
    return lines;
}

void lines_free(struct lines *lines)
{
    if (lines)
        pthread_mutex_destroy(&lines->lock);
    free(lines);
}

static void wake_all(const void *node, VISIT visit, int depth)
{
    (void)depth;
    const struct line *line = *(struct line *const *)node;
    if (visit != postorder && visit != leaf)
        return;
    for (struct waiter *waiter = TAILQ_FIRST(&line->waiters); waiter; waiter = TAILQ_NEXT(waiter, link))
        pthread_cond_signal(&waiter->woken);
}

void lines_close(struct lines *lines)
{
    pthread_mutex_lock(&lines->lock);
    lines->closed = true;
    twalk(lines->tree, wake_all);
    pthread_mutex_unlock(&lines->lock);
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(((const struct line *)left)->key, ((const struct line *)right)->key);
}

static struct line *line_of(struct lines *lines, const char *key)
{
    struct line **found = tfind(&(struct line){ .key = (char *)key }, &lines->tree, compare_keys);
    if (found)
        return *found;
    struct line *line = xcalloc(1, sizeof *line);
    line->key = xstrdup(key);
    line->owner = lines;
    TAILQ_INIT(&line->waiters);
    if (!tsearch(line, &lines->tree, compare_keys))
        abort();
    return line;
}

static void let_in(struct line *line)
{
    struct lines *lines = line->owner;
    while (!TAILQ_EMPTY(&line->waiters) && (line->inside < lines->share || lines->inside < lines->common)) {
        struct waiter *first = TAILQ_FIRST(&line->waiters);
        TAILQ_REMOVE(&line->waiters, first, link);
        first->is_inside = true;
        line->inside++;
        lines->inside++;
        line->moved_ms = clock_monotonic_ms();
        pthread_cond_signal(&first->woken);
    }
}

struct line *lines_enter(struct lines *lines, const char *key, int64_t patience_ms)
{
    struct waiter self = { 0 };
    clock_cond_init(&self.woken);
    int64_t came_ms = clock_monotonic_ms();
    pthread_mutex_lock(&lines->lock);
    struct line *line = line_of(lines, key);
    TAILQ_INSERT_TAIL(&line->waiters, &self, link);
    let_in(line);
    while (!self.is_inside && !lines->closed) {
        int64_t left_ms = (line->moved_ms > came_ms ? line->moved_ms : came_ms) + patience_ms - clock_monotonic_ms();
        if (left_ms <= 0)
            break;
        struct timespec until = clock_deadline(left_ms);
        pthread_cond_timedwait(&self.woken, &lines->lock, &until);
    }
    /* Nobody waits in a line that has nobody inside, so this one stays for whoever is. */
    if (!self.is_inside)
        TAILQ_REMOVE(&line->waiters, &self, link);
    pthread_mutex_unlock(&lines->lock);
    pthread_cond_destroy(&self.woken);
    return self.is_inside ? line : NULL;
}

void line_leave(struct line *line)
{
    if (!line)
        return;
    struct lines *lines = line->owner;
    pthread_mutex_lock(&lines->lock);
    line->inside--;
    lines->inside--;
    let_in(line);
    if (line->inside == 0) {
        tdelete(line, &lines->tree, compare_keys);
        free(line->key);
        free(line);
    }
    pthread_mutex_unlock(&lines->lock);
}
