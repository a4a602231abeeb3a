/* Joining a recording at the request of `record --pid`. This runs on a thread that was taken out of
 * any call, so it must reach no cancellation point, and must not sleep with a timeout: the kernel
 * remembers only one sleep to resume. */
#include "recorder/common/attach.h"

#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/binary/build_id.h"
#include "common/clock.h"
#include "recorder/host/hooks.h"
#include "recorder/host/interpose/heap_sampler.h"
#include "recorder/host/interpose/late_binding.h"
#include "recorder/host/interpose/linked_allocators.h"
#include "recorder/host/interpose/next.h"
#include "recorder/host/interpose/startup.h"
#include "recorder/host/lifecycle.h"

#define WRITERS_PATIENCE_NS (100 * MILLISECOND)
#define FORK_PATIENCE_MS 1000

/* Above those of any recording that was started otherwise. */
#define FIRST_ATTACHED_SERIAL (1u << 31)

static int take_over_static_copy(struct dl_phdr_info *object, size_t size, void *own_library)
{
    (void)size;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type != PT_NOTE)
            continue;
        struct cursor note = note_among(
            cursor_over((void *)(object->dlpi_addr + segment->p_vaddr), segment->p_memsz),
            segment->p_align, SR_HAND_OVER_NOTE, sizeof SR_HAND_OVER_NOTE, SR_HAND_OVER_NOTE_TYPE);
        const int32_t *distance = (const void *)note.at;
        if (cursor_left(&note) == sizeof *distance &&
            !((sr_hand_over_function *)((intptr_t)distance + *distance))(own_library))
            return EBUSY;
    }
    return 0;
}

/* A collector that was killed has not sealed its slots, and threads may be writing to them. */
static void wait_for_writers(struct shared_area *area, uint32_t serial)
{
    int64_t deadline_ns = monotonic_ns() + WRITERS_PATIENCE_NS;
    for (struct slot *slot = area->slots; serial && slot < area->slots + SLOT_COUNT; slot++)
        while (slot_owner(slot_observe(slot)) == serial && monotonic_ns() < deadline_ns)
            sr_call(SYS_sched_yield);
}

/* An earlier area cannot be unmapped, as a late thread may write to it. Taking its place frees it.
 */
static struct shared_area *replace_earlier(struct shared_area *area, uint32_t slot_count)
{
    if (!sr_session.area || slot_count != sr_session.small_slot_count)
        return area;
    wait_for_writers(sr_session.area, sr_session.identity->serial);
    long size = (long)sr_area_size(slot_count);
    long moved = sr_call(SYS_mremap, (long)area, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
                         (long)sr_session.area);
    return moved < 0 ? area : (struct shared_area *)moved;
}

/* By the serial, threads and kinds know whether this collector has heard of them. */
static void avoid_earlier_serials(struct shared_area *area)
{
    static uint32_t highest = FIRST_ATTACHED_SERIAL;
    highest = MAX(highest, sr_session.identity ? sr_session.identity->serial : 0);
    for (uint32_t next = area->next_serial;
         next <= highest && !atomic_compare_exchange_weak(&area->next_serial, &next, highest + 1);)
        continue;
}

static int join(const struct attach_request *request)
{
    void *own_library = (void *)request->handle;
    if (sr_session_check() || dl_iterate_phdr(take_over_static_copy, own_library))
        return EBUSY;
    uint32_t slot_count;
    struct shared_area *area =
        sr_map_area(&request->contact, request->memory_descriptor, &slot_count);
    if (!area)
        return ENOMEM;
    static bool has_missed_calls;
    if (!sr_hooks_are_reached())
        has_missed_calls = !sr_bind_late(own_library);
    area = replace_earlier(area, slot_count);
    area->filters_seen += request->filter_count;
    sr_linked_allocators_trust_filters();
    avoid_earlier_serials(area);

    *sr_preload.contact = '\0';
    memcpy(sr_preload.library, request->library, sizeof sr_preload.library);
    if (!sr_session_join(area, slot_count)) {
        if (area != sr_session.area)
            munmap(area, sr_area_size(slot_count));
        return ECANCELED;
    }
    contact_format(&request->contact, sr_preload.contact);
    if (has_missed_calls)
        sr_heap_count_unfollowed();
    if (has_missed_calls && sr_records(RECORD_MUTEX | RECORD_BLOCK))
        sr_count_loss(LOSS_WAITS_NOT_INTERPOSED);
    if (has_missed_calls && sr_records(RECORD_MMAP))
        sr_count_loss(LOSS_MAPPINGS_NOT_INTERPOSED);
    return 0;
}

static _Atomic int attaching_pid;

/* A child would inherit a lock of the loader's that is held, and half of the hooks. The wait has a
 * limit, as the forking thread may have a lock that joining needs. */
static void hold_back_fork(void)
{
    struct timespec pause = timespec_of(MILLISECOND);
    for (int ms = 0; attaching_pid && attaching_pid == getpid() && ms < FORK_PATIENCE_MS; ms++)
        sr_call(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, (long)&pause);
}

SR_EXPORT int sr_attach(const struct attach_request *request) __asm__(ATTACH_FUNCTION);

int sr_attach(const struct attach_request *request)
{
    static bool has_handler;
    attaching_pid = getpid();
    has_handler = has_handler || pthread_atfork(hold_back_fork, NULL, NULL) == 0;
    int failure = join(request);
    attaching_pid = 0;
    return failure;
}
