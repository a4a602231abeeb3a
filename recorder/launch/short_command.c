#include "recorder/launch/short_command.h"

#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "recorder/common/usage.h"

/* Of a longer one, readings miss at most the last quarter. */
#define LONGEST_NS (4 * SECOND)
#define TEARDOWN_PATIENCE_MS 1000
#define FAULT_AROUND_PAGES 16

/* The collector reads each page of the shared memory that a program has written. */
static int64_t own_shared_bytes(void)
{
    struct reel_usage own = {0};
    usage_read("/proc/self", &own);
    return own.rss_bytes - own.anonymous_bytes;
}

/* A fault maps one anonymous page, or many pages of a file. This solves
 *     anonymous + file = resident  and  anonymous + file / FAULT_AROUND_PAGES = faulted. */
static int64_t anonymous_part(int64_t resident, int64_t faulted)
{
    return MIN(resident, (FAULT_AROUND_PAGES * faulted - resident) / (FAULT_AROUND_PAGES - 1));
}

static void add_peak(void *context, const struct process *process, struct reel_usage *usage)
{
    const struct short_command *command = context;
    const struct reel_usage *last = &process->usage;
    /* The kernel's figures include children and earlier programs. */
    bool is_alone = command->processes->started_count == 1 && !command->execs->has_attempts;
    if (!is_alone || process->pid != (uint32_t)command->child->pid || usage->time_ns > LONGEST_NS ||
        !last->anonymous_bytes)
        return;
    /* Perf events tell of an exit a little before the process can be reaped. */
    if (process->pidfd >= 0)
        poll(&(struct pollfd){process->pidfd, POLLIN, 0}, 1, TEARDOWN_PATIENCE_MS);
    child_reap(command->child);
    if (!command->child->has_ended)
        return;
    const struct rusage *account = &command->child->usage;
    int64_t ours = own_shared_bytes() - command->earlier_shared_bytes;
    usage->rss_bytes = account->ru_maxrss * 1024;
    int64_t estimate =
        anonymous_part(usage->rss_bytes - ours, account->ru_minflt * getpagesize() - ours);
    int64_t most = usage->rss_bytes - (last->rss_bytes - last->anonymous_bytes);
    usage->anonymous_bytes = MAX(last->anonymous_bytes, MIN(estimate, most));
}

void short_command_watch(struct short_command *command, struct collector *collector,
                         struct child *child, const struct execs *execs)
{
    *command = (struct short_command){child, execs, &collector->processes, own_shared_bytes()};
    collector->add_to_last_usage = add_peak;
    collector->context = command;
}
