#include "recorder/host/session.h"

#include <unistd.h>

#include "recorder/host/hooks.h"

struct sr_session sr_session;

void sr_count_loss(enum program_loss loss)
{
    if (sr_records(SR_RECORDING))
        atomic_fetch_add_explicit(&sr_session.area->losses[loss], 1, memory_order_relaxed);
}

bool sr_in_vfork_child(void)
{
    int pid = sr_session.identity && sr_session.identity->pid ? getpid() : 0;
    return pid > 0 && pid != sr_session.identity->pid;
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
