#include "common/stats.h"

#include <inttypes.h>
#include <string.h>

/* Sorted by name. Only constructors add to it, so reading needs no lock. */
static struct stat_value *registered;

void stat_register(struct stat_value *stat)
{
    struct stat_value **place = &registered;
    while (*place && strcmp((*place)->name, stat->name) < 0)
        place = &(*place)->next;
    stat->next = *place;
    *place = stat;
}

void stat_add(struct stat_value *stat, int64_t amount)
{
    atomic_fetch_add_explicit(&stat->value, amount, memory_order_relaxed);
}

void stat_set(struct stat_value *stat, int64_t value)
{
    atomic_store_explicit(&stat->value, value, memory_order_relaxed);
}

int64_t stat_get(const struct stat_value *stat)
{
    return atomic_load_explicit(&stat->value, memory_order_relaxed);
}

void stats_write(struct buf *out)
{
    const char *previous = "";
    for (const struct stat_value *stat = registered; stat; stat = stat->next) {
        /* Names that differ only in their {labels} share one description. */
        size_t length = strcspn(stat->name, "{");
        if (strncmp(previous, stat->name, length + 1) != 0)
            buf_printf(out, "# HELP %.*s %s\n# TYPE %.*s %s\n", (int)length, stat->name, stat->help, (int)length,
                       stat->name, stat->type);
        buf_printf(out, "%s %" PRId64 "\n", stat->name, stat_get(stat));
        previous = stat->name;
    }
}
