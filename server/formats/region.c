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
struct region {
    uint8_t *base;
    size_t used;
    size_t peak;
    size_t borrowed;
    bool has_turn;
};

static pthread_mutex_t large_turn = PTHREAD_MUTEX_INITIALIZER;
static atomic_size_t pool_lent;

static void make_room(struct region *region)
{
    if (region->has_turn || region->used <= REGION_OWN_BYTES + region->borrowed)
        return;
    size_t more = region->used - region->borrowed;
    region->borrowed += more;
    if (atomic_fetch_add(&pool_lent, more) + more <= REGION_POOL_BYTES)
        return;
    region->borrowed -= more;
    atomic_fetch_sub(&pool_lent, more);
    pthread_mutex_lock(&large_turn);
    region->has_turn = true;
    atomic_fetch_sub(&pool_lent, region->borrowed);
    region->borrowed = 0;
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
    ASAN_UNPOISON_MEMORY_REGION(region->base, region->peak);
    munmap(region->base, REGION_MAX_BYTES);
    atomic_fetch_sub(&pool_lent, region->borrowed);
    if (region->has_turn)
        pthread_mutex_unlock(&large_turn);
    free(region);
}

void *region_alloc(struct region *region, uint64_t count, size_t size)
{
    uint64_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > REGION_MAX_BYTES)
        return NULL;
    size_t padded = ((bytes + 7) & ~(size_t)7) + GUARD_BYTES;
    if (padded > REGION_MAX_BYTES - region->used)
        return NULL;

    uint8_t *start = region->base + region->used;
    region->used += padded;
    make_room(region);
    region->peak = max_u64(region->peak, region->used);
    ASAN_POISON_MEMORY_REGION(start, padded);
    ASAN_UNPOISON_MEMORY_REGION(start, bytes);
    return memset(start, 0, bytes);
}

char *region_text(struct region *region, const void *bytes, size_t length)
{
    char *text = region_alloc(region, length + 1, 1);
    return text ? memcpy(text, bytes, length) : NULL;
}

size_t region_mark(const struct region *region)
{
    return region->used;
}

void region_rewind(struct region *region, size_t mark)
{
    ASAN_POISON_MEMORY_REGION(region->base + mark, region->used - mark);
    region->used = mark;
}
