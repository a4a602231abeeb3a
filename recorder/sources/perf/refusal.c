#include "recorder/sources/perf/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recorder/common/proc_file.h"
#include "recorder/sources/remote/proc.h"

static long paranoia(void)
{
    char text[16];
    read_proc_file("/proc/sys/kernel/perf_event_paranoid", text, sizeof text);
    return strtol(text, NULL, 10);
}

/* Capabilities inside a user namespace do not count, and the first one maps every id to itself. */
static bool is_administrator(void)
{
    char text[4096];
    if (read_proc_file("/proc/self/uid_map", text, sizeof text) && !strstr(text, " 4294967295"))
        return false;
    read_proc_file("/proc/self/status", text, sizeof text);
    return proc_field(text, "\nCapEff:", 16) >> CAP_SYS_ADMIN & 1;
}

/* Levels above 2 are the distributions' own: Debian's kernels start at 3, and Ubuntu's at 4. */
static const char *permission_needed(pid_t pid, bool works_on_self)
{
    struct proc_status status;
    if (!works_on_self && paranoia() > 2 && !is_administrator())
        return geteuid() != 0 ? "this kernel keeps perf events from ordinary users; run as root, "
                                "or set `sysctl kernel.perf_event_paranoid=1`"
                              : "with kernel.perf_event_paranoid above 2, perf events need the "
                                "capability SYS_ADMIN (`docker run --cap-add SYS_ADMIN`); add "
                                "it, record from the host, or set the host's level to 2 and add "
                                "PERFMON";
    if (!works_on_self)
        return "perf_event_open is forbidden here, as in many containers; add the capability "
               "PERFMON (`docker run --cap-add PERFMON`), or record from the host";
    if (proc_status(pid, &status) && status.user != getuid())
        return "it belongs to another user; run as that user or as root";
    return "it is protected from tracing, as a process is after changing its user; run as root";
}

static const char *cause(int code, pid_t pid, bool works_on_self)
{
    switch (code) {
    case EACCES:
    case EPERM:
        return permission_needed(pid, works_on_self);
    case ENOSYS:
    case ENOENT:
    case EOPNOTSUPP:
        return "perf_event_open is not available here; it needs a kernel with CONFIG_PERF_EVENTS "
               "and no sandbox that hides it";
    case EMFILE:
    case ENFILE:
        return "each of its threads needs a descriptor for each processor; raise `ulimit -n`";
    default:
        return strerror(code);
    }
}

const char *cause_of_own_refusal(void)
{
    return cause(errno, 0, false);
}

static const char *cause_for_group(int code, bool works_on_self)
{
    if ((code == EACCES || code == EPERM) && geteuid() != 0)
        return "that takes perf events on whole processors; run as root, or record your own "
               "processes with --pid";
    if ((code == EACCES || code == EPERM) && works_on_self)
        return "perf events on whole processors need the capability PERFMON (`docker run "
               "--cap-add PERFMON`); add it, or record from the host";
    if (works_on_self && (code == ENOENT || code == EBADF))
        return "it lacks the controller perf_event; with cgroups of version 1, give its folder "
               "under "
               "/sys/fs/cgroup/perf_event; with version 2, enable any controller once, as by "
               "`echo +pids >/sys/fs/cgroup/cgroup.subtree_control`";
    return code == EMFILE || code == ENFILE
               ? "each processor needs two descriptors; raise `ulimit -n`"
               : cause(code, 0, works_on_self);
}

bool explain_group_refusal(const char *name, bool works_on_self, struct reel_error *error)
{
    int code = errno;
    return reel_fail(error, code, "cannot sample %s: %s", name,
                     cause_for_group(code, works_on_self));
}

bool explain_refusal(pid_t pid, bool works_on_self, struct reel_error *error)
{
    int code = errno;
    return reel_fail(error, code, "cannot sample process %d: %s", pid,
                     cause(code, pid, works_on_self));
}
