#include "recorder/sources/slots/area.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/arch/arch.h"
#include "common/clock.h"

#define AREA_SIZE sizeof(struct shared_area)
#define CLOSING_PATIENCE_NS (100 * MILLISECOND)

static struct shared_area *fail(struct reel_error *error)
{
    reel_error_set_errno(error, "cannot reserve %zu MiB of shared memory", AREA_SIZE >> 20);
    return NULL;
}

static struct shared_area *reserve(void *area, struct reel_error *error)
{
    /* A kernel before 5.14 does not know this advice. */
    if (area == MAP_FAILED ||
        (madvise(area, AREA_SIZE, MADV_POPULATE_WRITE) != 0 && errno != EINVAL))
        return fail(error);
    madvise(area, AREA_SIZE, MADV_DONTDUMP);
    return area;
}

static struct shared_area *create_segment(struct contact *contact, struct reel_error *error)
{
    contact->memory_segment = shmget(IPC_PRIVATE, AREA_SIZE, 0600);
    if (contact->memory_segment < 0)
        return fail(error);
    void *area = shmat(contact->memory_segment, NULL, 0);
    shmctl(contact->memory_segment, IPC_RMID, NULL); /* Linux lets processes attach all the same */
    return reserve(area, error);
}

struct shared_area *area_create(struct contact *contact, struct reel_error *error)
{
    /* `ulimit -f` binds a memory file too. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < AREA_SIZE)
        return create_segment(contact, error);

    int file = memfd_create(SHARED_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return create_segment(contact, error);
    void *area = MAP_FAILED;
    if (fchmod(file, 0600) == 0 && fallocate(file, 0, 0, AREA_SIZE) == 0 &&
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        area = mmap(NULL, AREA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (area == MAP_FAILED) {
        fail(error);
        close(file);
        return NULL;
    }
    contact->memory_descriptor = file;
    return area;
}

struct shared_area *area_create_private(struct shared_area *earlier, struct reel_error *error)
{
    return reserve(mmap(earlier, AREA_SIZE, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | (earlier ? MAP_FIXED : 0), -1, 0),
                   error);
}

/* The list is private and only its offset points into the area, so processes cannot bend it. It
 * takes the place of glibc's, which this thread does not use. */
static void mark_word_at_death(_Atomic uint32_t *word)
{
    static struct robust_list_head head;
    static struct robust_list entry;
    entry.next = &head.list;
    head.list.next = word ? &entry : &head.list;
    head.futex_offset = (long)((uintptr_t)word - (uintptr_t)&entry);
    sr_syscall(SYS_set_robust_list, (long)&head, sizeof head, 0, 0, 0, 0);
}

void area_open(struct shared_area *area, const struct shared_settings *settings,
               uint32_t first_serial)
{
    memcpy(&area->settings, settings, sizeof *settings);
    area->next_serial = first_serial;
    mark_word_at_death(&area->collector);
    area->collector = (uint32_t)gettid();
}

bool area_verify(struct shared_area *area, const struct shared_settings *settings)
{
    uint32_t tid = (uint32_t)gettid();
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the padding was copied too */
    if (area->collector == tid && memcmp(&area->settings, settings, sizeof *settings) == 0)
        return true;
    memcpy(&area->settings, settings, sizeof *settings);
    area->collector = tid;
    return false;
}

void area_sleep(struct shared_area *area, int64_t timeout_ns)
{
    struct timespec timeout = timespec_of(timeout_ns);
    if (atomic_exchange(&area->doorbell, DOORBELL_ASLEEP) != DOORBELL_RUNG)
        sr_syscall(SYS_futex, (long)&area->doorbell, FUTEX_WAIT, DOORBELL_ASLEEP, (long)&timeout, 0,
                   0);
    area->doorbell = DOORBELL_AWAKE;
}

void area_close(struct shared_area *area)
{
    area->collector = 0;
    mark_word_at_death(NULL);
    int64_t deadline_ns = monotonic_ns() + CLOSING_PATIENCE_NS;
    for (struct slot *slot = area->slots; slot < area->slots + SLOT_COUNT; slot++) {
        for (;;) {
            uint64_t state = slot_observe(slot);
            bool is_held = slot_owner(state) && slot_owner(state) != SLOT_SEALED;
            if (!is_held && slot_replace(slot, state, slot_state(SLOT_SEALED, slot_length(state))))
                break;
            if (monotonic_ns() > deadline_ns)
                break;
            sr_syscall(SYS_sched_yield, 0, 0, 0, 0, 0, 0);
        }
    }
}

void area_release(struct shared_area *area)
{
    size_t kept = roundup(offsetof(struct shared_area, small_data), (size_t)getpagesize());
    madvise((char *)area + kept, AREA_SIZE - kept, MADV_REMOVE);
}
