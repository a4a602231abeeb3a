#include "recorder/host/memory.h"

#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

#include "recorder/common/map.h"

#define SMALLEST_SLAB ((size_t)128 << 10)
#define LARGEST_SLAB ((size_t)256 << 20)

/* It fills the mapping's first page. */
struct slab {
    struct slab *previous;
    size_t size;
    _Atomic size_t used;
};

static struct slab *_Atomic newest;
static _Atomic size_t mapped, most_mapped = SIZE_MAX;
static _Atomic size_t precautions, most_precautions = SIZE_MAX;
static _Atomic bool would_be_locked;

size_t sr_memory_mapped(void)
{
    return mapped;
}

void sr_memory_allow(size_t size)
{
    most_mapped = mapped + MIN(size, SIZE_MAX / 2);
    most_precautions = precautions + size / 4;
}

bool sr_memory_can_spare(size_t size)
{
    return mapped + 8 * size <= most_mapped;
}

bool sr_memory_grant_precaution(size_t size)
{
    return atomic_fetch_add(&precautions, size) + size <= most_precautions;
}

void sr_memory_avoid_locking(void)
{
    would_be_locked = true;
}

void sr_memory_for_each(void (*visit)(void *context, struct sr_range range), void *context)
{
    for (const struct slab *slab = newest; slab; slab = slab->previous)
        visit(context, (struct sr_range){(uint64_t)slab, (uint64_t)slab + slab->size});
}

/* Pages that cannot be read are not brought in by the lock. */
static void *map_unlocked(size_t size)
{
    long address = sr_call(SYS_mmap, 0, (long)size, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address < 0)
        return NULL;
    sr_call(SYS_munlock, address, (long)size);
    if (sr_call(SYS_mprotect, address, (long)size, PROT_READ | PROT_WRITE) == 0)
        return (void *)address;
    sr_unmap((void *)address, size);
    return NULL;
}

static struct slab *map_slab(size_t size)
{
    struct slab *slab = would_be_locked ? map_unlocked(size) : sr_map(size);
    if (!slab)
        return NULL;
    /* Most of it is never touched, which huge pages would undo. */
    sr_call(SYS_madvise, (long)slab, (long)size, MADV_NOHUGEPAGE);
    slab->size = size;
    slab->used = (size_t)getpagesize();
    return slab;
}

/* Each is a quarter of all before it, so there are few, and little is left unused. */
static bool add_slab(struct slab *full, size_t wanted)
{
    size_t page_size = (size_t)getpagesize(), before = mapped, most = most_mapped;
    size_t needed = page_size + wanted, room = most > before ? most - before : 0;
    if (needed > room)
        return false;
    size_t usual = MIN(MIN(MAX(before / 4, SMALLEST_SLAB), LARGEST_SLAB), room) & -page_size;
    struct slab *slab = (usual > needed ? map_slab(usual) : NULL) ?: map_slab(needed);
    if (!slab)
        return false;
    slab->previous = full;
    if (atomic_compare_exchange_strong(&newest, &full, slab))
        mapped += slab->size;
    else
        sr_unmap(slab, slab->size);
    return true;
}

void *sr_memory_take(size_t size)
{
    size = roundup(size, (size_t)getpagesize());
    for (;;) {
        struct slab *slab = newest;
        size_t used = slab ? slab->used : 0;
        if (!slab || size > slab->size - used) {
            if (!add_slab(slab, size) && newest == slab)
                return NULL;
        } else if (atomic_compare_exchange_weak(&slab->used, &used, used + size)) {
            return (char *)slab + used;
        }
    }
}
