#include "server/formats/region.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define REGION_GUARDED
#endif
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(REGION_GUARDED)
#include <sanitizer/asan_interface.h>
enum {
    GUARD_BYTES = 8
};
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
enum {
    GUARD_BYTES = 0
};
#endif

/* A mapping of its own, because malloc would keep the pages in each thread's heap. */
struct end {
    size_t used;
    size_t peak;
};

struct region {
    uint8_t *base;
    struct end low;
    struct end high;
    size_t borrowed;
    bool has_turn;
};

static pthread_mutex_t large_turn = PTHREAD_MUTEX_INITIALIZER;
static atomic_size_t pool_lent;

static void take_turn(struct region *region)
{
    pthread_mutex_lock(&large_turn);
    region->has_turn = true;
    atomic_fetch_sub(&pool_lent, region->borrowed);
    region->borrowed = 0;
}

static void make_room(struct region *region)
{
    size_t touched = region->low.peak + region->high.peak;
    if (region->has_turn || touched <= REGION_OWN_BYTES + region->borrowed)
        return;
    size_t more = touched - region->borrowed;
    if (atomic_fetch_add(&pool_lent, more) + more <= REGION_POOL_BYTES) {
        region->borrowed += more;
        return;
    }
    atomic_fetch_sub(&pool_lent, more);
    take_turn(region);
}

void region_foresee(struct region *region, uint64_t bytes)
{
    if (!region->has_turn && bytes > REGION_POOL_BYTES / 2)
        take_turn(region);
}

struct region *region_new(void)
{
    struct region *region = xcalloc(1, sizeof(*region));
    region->base =
        mmap(NULL, REGION_MAX_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region->base == MAP_FAILED)
        abort();
#ifdef MADV_NOHUGEPAGE
    (void)madvise(region->base, REGION_MAX_BYTES, MADV_NOHUGEPAGE);
#endif
    return region;
}

void region_free(struct region *region)
{
    ASAN_UNPOISON_MEMORY_REGION(region->base, region->low.peak);
    ASAN_UNPOISON_MEMORY_REGION(region->base + REGION_MAX_BYTES - region->high.peak, region->high.peak);
    munmap(region->base, REGION_MAX_BYTES);
    atomic_fetch_sub(&pool_lent, region->borrowed);
    if (region->has_turn)
        pthread_mutex_unlock(&large_turn);
    free(region);
}

static void *take(struct region *region, struct end *end, uint64_t count, size_t size)
{
    uint64_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > REGION_MAX_BYTES)
        return NULL;
    size_t padded = ((bytes + 7) & ~(size_t)7) + GUARD_BYTES;
    if (padded > REGION_MAX_BYTES - region->low.used - region->high.used)
        return NULL;

    uint8_t *start = region->base + (end == &region->low ? end->used : REGION_MAX_BYTES - end->used - padded);
    end->used += padded;
    if (end->used > end->peak) {
        end->peak = end->used;
        make_room(region);
    }
    ASAN_POISON_MEMORY_REGION(start, padded);
    ASAN_UNPOISON_MEMORY_REGION(start, bytes);
    return memset(start, 0, bytes);
}

void *region_alloc(struct region *region, uint64_t count, size_t size)
{
    return take(region, &region->low, count, size);
}

void *region_keep(struct region *region, uint64_t count, size_t size)
{
    return take(region, &region->high, count, size);
}

char *region_text(struct region *region, const void *bytes, size_t length)
{
    char *text = region_alloc(region, length + 1, 1);
    return text ? memcpy(text, bytes, length) : NULL;
}

size_t region_mark(const struct region *region)
{
    return region->low.used;
}

void region_rewind(struct region *region, size_t mark)
{
    ASAN_POISON_MEMORY_REGION(region->base + mark, region->low.used - mark);
    region->low.used = mark;
}

void region_clear(struct region *region)
{
    region_rewind(region, 0);
    ASAN_POISON_MEMORY_REGION(region->base + REGION_MAX_BYTES - region->high.used, region->high.used);
    region->high.used = 0;
}
