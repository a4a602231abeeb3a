/* Exits 0 if the kernel lets this user count a thread's own time with a signal on overflow. */
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof clock,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = 1000000,
        .disabled = 1,
        .exclude_kernel = 1,
        .remove_on_exec = 1,
        .sigtrap = 1,
    };
    return syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0) < 0;
}
