/* Once a profiled program has started, the recorder's system calls in it go through sr_call. Those
 * of its start and of a collector's thread are checked beforehand: see host/needed_calls.h. */
#ifndef STACKREEL_RECORDER_COMMON_SYSTEM_CALL_H
#define STACKREEL_RECORDER_COMMON_SYSTEM_CALL_H

#include <errno.h>
#include <fcntl.h>

#include "common/arch/arch.h"

/* NULL until the program installs a seccomp filter. `call` is a number and six arguments. */
__attribute__((weak, visibility("hidden"))) bool (*_Atomic sr_call_guard)(const long call[7]);

static inline long sr_call_guarded(const long call[7])
{
    bool (*allows)(const long[7]) = sr_call_guard;
    if (allows && !allows(call))
        return -EPERM;
    return sr_syscall(call[0], call[1], call[2], call[3], call[4], call[5], call[6]);
}

/* Takes the number and up to six arguments. It leaves errno alone: failure is -errno. */
#define sr_call(...) sr_call_guarded((const long[7]){__VA_ARGS__})

/* For reading. It fails if a filter would not let the file be closed again. */
static inline long sr_open(const char *path)
{
    bool (*allows)(const long[7]) = sr_call_guard;
    const long close_some_file[7] = {SYS_close, 100}; /* filters may guard the standard streams */
    if (allows && !allows(close_some_file))
        return -EPERM;
    return sr_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC);
}

#endif
