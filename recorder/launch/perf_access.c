#include "recorder/launch/perf_access.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "recorder/common/task_clock.h"

enum perf_access perf_access_probe(void)
{
    pid_t probe = fork();
    if (probe == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        if (task_clock_open(SECOND, true, 0) >= 0)
            _exit(PERF_ACCESS_ALL_TIME);
        _exit(task_clock_open(SECOND, false, 0) >= 0 ? PERF_ACCESS_USER_TIME : PERF_ACCESS_NONE);
    }
    int status;
    if (probe < 0 || waitpid(probe, &status, 0) != probe || !WIFEXITED(status))
        return PERF_ACCESS_NONE;
    return (enum perf_access)WEXITSTATUS(status);
}
