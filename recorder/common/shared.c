#include "recorder/common/shared.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "recorder/common/system_call.h"

/* Both sides exchange the one word, so either the collector sees the ring or the ringer sees it
 * asleep. A ring that its waking overwrites comes just before it collects anyway. */
void shared_ring(struct shared_area *area)
{
    if (atomic_exchange(&area->doorbell, DOORBELL_RUNG) == DOORBELL_ASLEEP)
        sr_call(SYS_futex, (long)&area->doorbell, FUTEX_WAKE, 1);
}

uint64_t shared_pid_namespace(void)
{
    struct stat status = {0};
    return sr_call(SYS_newfstatat, AT_FDCWD, (long)"/proc/self/ns/pid", (long)&status) == 0
               ? status.st_ino
               : 0;
}
