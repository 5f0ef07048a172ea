/* Counters and gauges of this process, for /metrics. Define one at file scope and update it from any thread:
 *
 *     STAT_COUNTER(bytes_in, "ckptd_ingest_bytes_total", "Bytes received for storage.");
 *     stat_add(&bytes_in, length); */
#pragma once

#include <stdatomic.h>

#include "common/buf.h"

struct stat_value {
    const char *name;
    const char *help;
    const char *type;
    _Atomic int64_t value;
    struct stat_value *next;
};

#define STAT_DEFINE(variable, stat_name, stat_help, stat_type)                                                         \
    static struct stat_value variable;                                                                                 \
    __attribute__((constructor)) static void register_##variable(void)                                                 \
    {                                                                                                                  \
        stat_register(&(variable));                                                                                    \
    }                                                                                                                  \
    static struct stat_value variable = { .name = (stat_name), .help = (stat_help), .type = (stat_type) }
#define STAT_COUNTER(variable, name, help) STAT_DEFINE(variable, name, help, "counter")
#define STAT_GAUGE(variable, name, help) STAT_DEFINE(variable, name, help, "gauge")

void stat_register(struct stat_value *stat);
void stat_add(struct stat_value *stat, int64_t amount);
void stat_set(struct stat_value *stat, int64_t value);
int64_t stat_get(const struct stat_value *stat);
/* Every value, in Prometheus's text format. */
void stats_write(struct buf *out);
