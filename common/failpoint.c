/* Compiled twice: plain into the library, and with CKPTD_FAILPOINTS for build/ckptd-test. */
#include "common/failpoint.h"

#ifndef CKPTD_FAILPOINTS

enum rc failpoint(const char *name, struct err *err)
{
    (void)name;
    (void)err;
    return RC_OK;
}

#else

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"

struct armed_point {
    const char *name;
    const char *action;
    uint64_t only_hit; /* 0: every hit */
    _Atomic uint64_t hits;
};

static const char pause_prefix[] = "pause:";
static struct arena *arena;
static struct armed_point *points;
static size_t point_count;

static bool parse_point(char *entry, struct armed_point *point)
{
    char *equals = strchr(entry, '=');
    if (!equals)
        return false;
    *equals = '\0';
    point->name = entry;
    point->action = equals + 1;
    char *at = strrchr(point->action, '@');
    if (at && parse_u64(at + 1, &point->only_hit))
        *at = '\0';
    return text_equal(point->action, "kill") || text_equal(point->action, "fail") ||
           text_starts(point->action, pause_prefix);
}

__attribute__((constructor)) static void arm_points(void)
{
    arena = arena_new();
    struct strings entries = strings_split(arena, getenv("CKPTD_FAILPOINTS"), ',');
    points = ARENA_NEW(arena, struct armed_point, entries.count);
    for (; point_count < entries.count; point_count++) {
        if (!parse_point(arena_strdup(arena, entries.items[point_count]), &points[point_count])) {
            log_error("CKPTD_FAILPOINTS: \"%s\" is not NAME=kill|fail|pause:PATH[@N]", entries.items[point_count]);
            _exit(2);
        }
    }
}

static enum rc pause_until(const char *path, struct err *err)
{
    AUTO_FREE char *reached = xasprintf("%s.reached", path);
    AUTO_FD int fd = open(reached, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0)
        return err_errno(err, "create %s", reached);
    while (access(path, F_OK) != 0)
        clock_sleep_ms(5);
    return RC_OK;
}

static enum rc fire(const struct armed_point *point, struct err *err)
{
    log_warn("failpoint fired: %s", point->name);
    if (text_starts(point->action, pause_prefix))
        return pause_until(point->action + strlen(pause_prefix), err);
    if (text_equal(point->action, "kill"))
        raise(SIGKILL);
    return err_set(err, RC_IO, "failpoint %s", point->name);
}

enum rc failpoint(const char *name, struct err *err)
{
    for (size_t i = 0; i < point_count; i++) {
        struct armed_point *point = &points[i];
        if (!text_equal(point->name, name))
            continue;
        uint64_t hit = ++point->hits;
        if ((!point->only_hit || hit == point->only_hit) && fire(point, err))
            return err->code;
    }
    return RC_OK;
}

#endif
