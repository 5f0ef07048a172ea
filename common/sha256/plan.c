#include "common/sha256/plan.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/files.h"
#include "common/log.h"
#include "common/text.h"

static struct sha256_plan plan;

/* A container's CPU limit, from "QUOTA PERIOD", or SIZE_MAX. */
static size_t quota_cores(void)
{
    AUTO_ERR struct err err = { 0 };
    AUTO_BUF struct buf limit = { 0 };
    if (file_load("/sys/fs/cgroup/cpu.max", 64, &limit, &err))
        return SIZE_MAX;
    char *rest;
    uint64_t quota = strtoull(buf_text(&limit), &rest, 10);
    uint64_t period = strtoull(rest, NULL, 10);
    return quota && period ? (quota + period - 1) / period : SIZE_MAX;
}

static size_t usable_cores(void)
{
    cpu_set_t allowed;
    long count =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    return min_u64(count > 0 ? (size_t)count : 1, quota_cores());
}

struct sha256_plan sha256_plan_for(const struct sha256_kernel *kernel, double kernel_rate, double openssl_rate,
                                   size_t cores)
{
    /* Lanes are seldom all full, and threads have to be woken. */
    const double least_gain = 1.25;
    const double least_gain_by_waiting = 1.5;
    if (kernel_rate < least_gain * openssl_rate)
        return (struct sha256_plan){ .cores = cores };
    double even_lanes = (double)kernel->width * openssl_rate / kernel_rate;
    size_t worth_waiting = (size_t)ceil(even_lanes * least_gain_by_waiting);
    return (struct sha256_plan){
        .kernel = kernel,
        .lanes_worth_waiting = worth_waiting <= kernel->width ? worth_waiting : 1,
        .least_lanes = (size_t)floor(even_lanes) + 1,
        .least_streams = (size_t)floor(even_lanes * (double)cores) + 2, /* one is usually between updates */
        .cores = cores,
    };
}

static bool follow_override(const char *name)
{
    for (const struct sha256_kernel *const *kernel = sha256_kernels; *kernel; kernel++) {
        if (text_equal((*kernel)->name, name) && (*kernel)->supported()) {
            plan = (struct sha256_plan){
                .kernel = *kernel == &sha256_openssl ? NULL : *kernel,
                .lanes_worth_waiting = 2,
                .cores = usable_cores(),
            };
            return true;
        }
    }
    log_warn("CKPTD_SHA256 is \"%s\", which is not a kernel that this CPU has; choosing by measurement", name);
    return false;
}

static void make_plan(void)
{
    const char *override = getenv("CKPTD_SHA256");
    if (override && *override && follow_override(override))
        return;

    double openssl_rate = sha256_kernel_rate(&sha256_openssl);
    const struct sha256_kernel *best = &sha256_openssl;
    double best_rate = openssl_rate;
    for (const struct sha256_kernel *const *kernel = sha256_kernels + 1; *kernel; kernel++) {
        double rate = (*kernel)->supported() ? sha256_kernel_rate(*kernel) : 0;
        if (rate > best_rate) {
            best = *kernel;
            best_rate = rate;
        }
    }
    plan = sha256_plan_for(best, best_rate, openssl_rate, usable_cores());
    log_debug("SHA-256 on one core: OpenSSL %.0f MB/s, best %s %.0f MB/s; lanes from %zu streams (0: never)",
              openssl_rate / 1e6, best->name, best_rate / 1e6, plan.least_streams);
}

const struct sha256_plan *sha256_plan(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_plan);
    return &plan;
}
