/* What programs do through `syscall`: futex waits, which is how Rust's locks sleep, and exec. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/host/interpose/exec.h"
#include "recorder/host/interpose/wait.h"

SR_DECLARE_NEXT(syscall);

static bool is_futex_wait(long number, long operation)
{
    long command = operation & 0x7f;
    return number == SYS_futex_waitv ||
           (number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
                                    command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2));
}

__attribute__((noinline)) static long sr_wait_in_futex(long number, long a, long b, long c, long d,
                                                       long e, long f)
{
    return SR_WAITING(WAIT_MUTEX, SR_NEXT(syscall)(number, a, b, c, d, e, f));
}

/* Fixed arguments lie where variable ones do, and let every path end in a jump: a call that returns
 * on another stack or twice, such as clone, must find no frame of ours. */
SR_EXPORT long sr_any_syscall(long number, long a, long b, long c, long d, long e,
                              long f) __asm__("syscall");

long sr_any_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (is_futex_wait(number, b) && sr_records(RECORD_MUTEX))
        return sr_wait_in_futex(number, a, b, c, d, e, f);
    if (number == SYS_seccomp)
        sr_session.settings.seccomp_spares_perf = false;
    if (number == SYS_execve)
        return sr_exec_at(AT_FDCWD, (char *)a, (char **)b, (char **)c, 0);
    if (number == SYS_execveat)
        return sr_exec_at((int)a, (char *)b, (char **)c, (char **)d, (int)e);
    return SR_NEXT(syscall)(number, a, b, c, d, e, f);
}
