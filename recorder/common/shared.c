#include "recorder/common/shared.h"

#include <sys/stat.h>

#include "common/arch/arch.h"

void shared_ring(struct shared_area *area)
{
    if (atomic_exchange(&area->doorbell, DOORBELL_RUNG) == DOORBELL_ASLEEP)
        sr_syscall(SYS_futex, (long)&area->doorbell, FUTEX_WAKE, 1, 0, 0, 0);
}

uint64_t shared_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}
