#include "recorder/host/session.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/arch/arch.h"
#include "recorder/common/command_line.h"
#include "recorder/host/cpu.h"
#include "recorder/host/hooks.h"
#include "recorder/host/kinds.h"
#include "recorder/host/notices.h"
#include "recorder/host/thread.h"

struct sr_session sr_session;

static char command_line[REEL_MAX_PATH + 1];
static uint32_t last_serial; /* in a forked child, the parent's */

void *sr_map(size_t size)
{
    long address = sr_syscall(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return address < 0 ? NULL : (void *)address;
}

void sr_count_loss(enum host_loss loss)
{
    if (sr_records(SR_RECORDING))
        atomic_fetch_add_explicit(&sr_session.area->losses[loss], 1, memory_order_relaxed);
}

bool sr_in_vfork_child(void)
{
    return sr_session.identity && sr_session.identity->pid && sr_session.identity->pid != getpid();
}

uint32_t sr_session_register(void)
{
    struct sr_identity *identity = sr_session.identity;
    if (atomic_exchange(&identity->registering, 1))
        return identity->serial;
    if (!identity->serial) {
        identity->pid = getpid();
        sr_unwind_init(sr_notify_module);
        uint32_t serial = atomic_fetch_add(&sr_session.area->next_serial, 1);
        if (sr_notify_process(serial, last_serial, command_line))
            identity->serial = last_serial = serial;
    }
    identity->registering = 0;
    return identity->serial;
}

static void begin_in_this_process(void)
{
    if (!sr_serial() || !sr_records(RECORD_CPU))
        return;
    struct sr_thread *thread = sr_thread_get();
    if (thread && !sr_tls.exited)
        sr_cpu_arm(thread, SR_CPU_FROM_NOW, NULL);
    sr_thread_put(thread);
}

static void after_fork_in_child(void)
{
    int saved_errno = errno;
    *sr_session.identity = (struct sr_identity){.pid = getpid()};
    sr_tls.heap_session = 0; /* or every child would sample the same allocations */
    if (sr_session_check())
        begin_in_this_process();
    errno = saved_errno;
}

static bool prepare_once(void)
{
    if (sr_session.identity)
        return true;
    struct sr_identity *identity = sr_map(sizeof *identity);
    if (!identity || !sr_threads_init())
        return false;
    madvise(identity, sizeof *identity, MADV_WIPEONFORK);
    sr_session.identity = identity;
    sr_session.interposed = sr_hooks_are_reached();
    return pthread_atfork(NULL, NULL, after_fork_in_child) == 0;
}

static bool settings_are_sound(const struct shared_settings *settings)
{
    const struct record_options *options = &settings->options;
    return settings->layout == SHARED_LAYOUT && options->hz >= 1 && options->hz <= RECORD_MAX_HZ &&
           options->max_depth >= 1 && options->max_depth <= REEL_MAX_DEPTH &&
           options->heap_interval >= 1 && options->events < SR_RECORDING;
}

bool sr_session_join(struct shared_area *area)
{
    sr_session.settings = area->settings;
    if (!settings_are_sound(&sr_session.settings) || !shared_is_collected(area) || !prepare_once())
        return false;
    read_command_line(0, command_line);
    sr_session.area = area;
    sr_session.identity->serial = last_serial = 0;

    uint32_t wanted = sr_session.settings.options.events, events = wanted;
    if ((wanted & RECORD_CPU) && !sr_cpu_init())
        events &= ~(uint32_t)RECORD_CPU;
    if ((wanted & RECORD_HEAP) && !sr_hooks_start_heap())
        events &= ~(uint32_t)RECORD_HEAP;
    if (!sr_session.interposed)
        events &= ~(uint32_t)(RECORD_MUTEX | RECORD_BLOCK);

    /* Registering first leaves other threads no moment in which their events have no process. */
    sr_session_register();
    sr_session.events = events | SR_RECORDING;
    sr_session.number++;
    if (wanted & ~events & RECORD_CPU)
        sr_count_loss(LOSS_THREADS_NOT_SAMPLED);
    if (wanted & ~events & RECORD_HEAP)
        sr_count_loss(LOSS_HEAP_NOT_INTERPOSED);
    if (wanted & ~events & (RECORD_MUTEX | RECORD_BLOCK))
        sr_count_loss(LOSS_WAITS_NOT_INTERPOSED);
    sr_kinds_announce_all();
    begin_in_this_process();
    return true;
}

void sr_session_leave(void)
{
    if (atomic_exchange(&sr_session.events, 0) & RECORD_HEAP)
        sr_hooks_stop_heap();
}

bool sr_session_check(void)
{
    if (!sr_records(SR_RECORDING))
        return false;
    if (shared_is_collected(sr_session.area))
        return true;
    sr_session_leave();
    return false;
}

__attribute__((destructor)) void sr_session_exit(void)
{
    if (!sr_records(SR_RECORDING) || sr_in_vfork_child())
        return;
    if (sr_tls.thread)
        sr_cpu_settle(sr_tls.thread);
    sr_notify_exit();
}
