#include "recorder/inject/filters.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdlib.h>

#include "recorder/common/proc_file.h"
#include "recorder/host/seccomp.h"
#include "recorder/sources/remote/proc.h"
#include "recorder/sources/wall/call_names.h"

/* Of the detour, the loader, malloc, the library and its patches. No ticks are taken. */
static const int needed_calls[] = {SYS_rt_sigprocmask,
                                   SYS_getpid,
                                   SYS_socketpair,
                                   SYS_recvmsg,
                                   SYS_close,
                                   SYS_openat,
                                   SYS_read,
                                   SYS_pread64,
                                   SYS_fstat,
                                   SYS_newfstatat,
                                   SYS_faccessat,
                                   SYS_readlinkat,
                                   SYS_getcwd,
                                   SYS_mmap,
                                   SYS_mprotect,
                                   SYS_mremap,
                                   SYS_munmap,
                                   SYS_madvise,
                                   SYS_brk,
                                   SYS_futex,
                                   SYS_gettid,
                                   SYS_getppid,
                                   SYS_prctl,
                                   SYS_prlimit64,
                                   SYS_clock_gettime,
                                   SYS_clock_getres,
                                   SYS_clock_nanosleep,
                                   SYS_sched_yield,
                                   SYS_uname,
                                   SR_DETOUR_CALLS SYS_restart_syscall};

struct sandbox {
    uint64_t mode, filter_count;
};

static bool read_sandbox(pid_t tid, struct sandbox *sandbox)
{
    char text[8192];
    bool is_alive = proc_text(tid, "status", text, sizeof text);
    *sandbox = (struct sandbox){proc_field(text, "\nSeccomp:", 10),
                                proc_field(text, "\nSeccomp_filters:", 10)};
    return is_alive;
}

static bool threads_agree(pid_t tid, struct sandbox own)
{
    pid_list threads = {0};
    bool agree = proc_threads(tid, &threads);
    struct sandbox other;
    for (size_t i = 0; agree && i < threads.count; i++)
        agree = threads.items[i] == tid || !read_sandbox(threads.items[i], &other) ||
                (other.mode == own.mode && other.filter_count == own.filter_count);
    free(threads.items);
    return agree;
}

static bool check_filter(const struct sock_fprog *program, struct reel_error *error)
{
    const struct sr_filter *filter = sr_filter_copy(program);
    for (size_t i = 0; i < REEL_COUNT_OF(needed_calls); i++)
        if (!sr_filter_allows(filter, (int[]){needed_calls[i], -1}))
            return reel_fail(error, EPERM, "its seccomp filter does not plainly allow %s",
                             call_name(needed_calls[i]));
    return true;
}

static bool check_modes(pid_t tid, struct sandbox *sandbox, struct reel_error *error)
{
    read_sandbox(tid, sandbox);
    if (sandbox->mode == SECCOMP_MODE_STRICT)
        return reel_fail(error, EPERM, "it is in seccomp's strict mode");
    return threads_agree(tid, *sandbox) ||
           reel_fail(error, EPERM, "some of its threads have seccomp filters of their own");
}

bool filters_check_modes(pid_t tid, struct reel_error *error)
{
    return check_modes(tid, &(struct sandbox){0}, error);
}

bool filters_check(const struct tracee *tracee, uint32_t *count, struct reel_error *error)
{
    struct sandbox sandbox;
    if (!check_modes(tracee->tid, &sandbox, error))
        return false;
    static struct sock_filter steps[BPF_MAXINSNS];
    for (*count = 0; sandbox.mode; ++*count) {
        long length = tracee_request(tracee, PTRACE_SECCOMP_GET_FILTER, *count, (uintptr_t)steps);
        if (length < 0 && errno == ENOENT && *count)
            break;
        if (length < 0)
            return reel_fail(error, EPERM,
                             "it has a seccomp filter, which might kill it for the recorder's "
                             "calls; only root, outside any filter, can read it to find out");
        if (!check_filter(&(struct sock_fprog){(unsigned short)length, steps}, error))
            return false;
    }
    return true;
}
