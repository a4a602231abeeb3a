#include "recorder/collector/hosts.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/arch/arch.h"
#include "common/clock.h"

/* How long a process that cannot be watched may go on after it has announced its exit. */
#define EXIT_GRACE_NS SECOND

#define FOR_EACH_HOST(host, hosts)                                                                 \
    for (size_t position = 0; position < (hosts)->by_serial.capacity; position++)                  \
        if (((host) = (struct host *)(hosts)->by_serial.entries[position].item))

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

bool hosts_init(struct hosts *hosts)
{
    hosts->watch = epoll_create1(EPOLL_CLOEXEC);
    return hosts->watch >= 0;
}

static void stop_watching(struct hosts *hosts, struct host *host)
{
    if (host->pidfd < 0)
        return;
    /* Closing alone would leave it in the set while a forked child has a copy. */
    epoll_ctl(hosts->watch, EPOLL_CTL_DEL, host->pidfd, NULL);
    close(host->pidfd);
    host->pidfd = -1;
}

static void free_host(struct hosts *hosts, struct host *host)
{
    stop_watching(hosts, host);
    hosts->gone_count -= host->gone_ns != INT64_MAX;
    reel_table_remove(&hosts->by_pid, host->pid_key, (uintptr_t)host);
    reel_table_deinit_items(&host->waits.by_tid);
    module_map_deinit(&host->modules);
    free(host);
}

void hosts_deinit(struct hosts *hosts)
{
    struct host *host;
    FOR_EACH_HOST(host, hosts)
    free_host(hosts, host);
    reel_table_deinit(&hosts->by_serial);
    reel_table_deinit(&hosts->by_pid);
    if (hosts->watch >= 0)
        close(hosts->watch);
}

static void read_cpu_clock(struct host *host)
{
    clockid_t clock = (clockid_t)(~host->process->pid << 3 | 2); /* as clock_getcpuclockid */
    if (host->is_visible && host->gone_ns == INT64_MAX)
        host->cpu_ns = later(host->cpu_ns, clock_ns(clock));
}

static void note_gone(struct hosts *hosts, struct host *host, int64_t time_ns)
{
    if (host->gone_ns != INT64_MAX)
        return;
    read_cpu_clock(host);
    stop_watching(hosts, host);
    host->gone_ns = time_ns;
    hosts->gone_count++;
}

static void settle_accounts(struct hosts *hosts, struct host *host, int64_t time_ns)
{
    waits_close(&host->waits, time_ns);
    hosts->unsampled_cpu_ns += host->cpu_ns - host->cpu_at_start_ns - host->sampled_cpu_ns;
}

static void end_host(struct hosts *hosts, struct host *host, int64_t time_ns)
{
    settle_accounts(hosts, host, time_ns);
    journal_process_end(hosts->journal, host->process, time_ns);
    hosts->on_end(hosts->context, host);
    free_host(hosts, host);
}

/* Of a process that was killed we know only when it last lived. The earliest end never lets its
 * memory overlap a successor's in the peak. */
static int64_t end_of(const struct host *host)
{
    return host->has_exited ? host->last_message_ns : later(host->last_message_ns, host->alive_ns);
}

static void end_earlier_image(struct hosts *hosts, uint64_t pid_key, int64_t time_ns,
                              int64_t cpu_ns)
{
    struct host *earlier = (struct host *)reel_table_find(&hosts->by_pid, pid_key);
    if (!earlier)
        return;
    reel_table_remove(&hosts->by_serial, reel_hash_word(earlier->process->serial),
                      (uintptr_t)earlier);
    if (!earlier->has_exited && cpu_ns > earlier->cpu_at_start_ns)
        earlier->cpu_ns = cpu_ns;
    earlier->alive_ns = time_ns;
    end_host(hosts, earlier, end_of(earlier));
}

static void start_watching(struct hosts *hosts, struct host *host, int64_t now_ns)
{
    int pidfd = (int)sr_syscall(SYS_pidfd_open, host->process->pid, 0, 0, 0, 0, 0);
    struct epoll_event interest = {EPOLLIN, {.ptr = host}};
    if (pidfd >= 0 && epoll_ctl(hosts->watch, EPOLL_CTL_ADD, pidfd, &interest) == 0) {
        host->pidfd = pidfd;
        return;
    }
    if (pidfd >= 0)
        close(pidfd);
    else if (pidfd == -ESRCH)
        note_gone(hosts, host, now_ns);
}

bool hosts_add(struct hosts *hosts, const struct reel_process *process, uint64_t pid_namespace,
               int64_t cpu_ns, int64_t now_ns)
{
    bool is_visible = !pid_namespace || pid_namespace == hosts->pid_namespace;
    uint64_t pid_key = reel_hash_word((is_visible ? 0 : pid_namespace << 32) | process->pid);
    end_earlier_image(hosts, pid_key, process->start_ns, cpu_ns);

    struct host *host = malloc(sizeof *host);
    if (!host)
        return false;
    *host = (struct host){
        .process = reel_catalog_process(journal_catalog(hosts->journal), process),
        .pid_key = pid_key,
        .is_visible = is_visible,
        .pidfd = -1,
        .last_message_ns = process->start_ns,
        .gone_ns = INT64_MAX,
        .cpu_at_start_ns = cpu_ns,
        .cpu_ns = cpu_ns,
        .waits = {.journal = hosts->journal, .random = reel_hash_word((uint64_t)now_ns ^ pid_key)},
    };
    if (!host->process ||
        !reel_table_add(&hosts->by_serial, reel_hash_word(process->serial), (uintptr_t)host)) {
        free(host);
        return false;
    }
    hosts->joined_count++;
    journal_process_start(hosts->journal, host->process);
    if (is_visible)
        start_watching(hosts, host, now_ns);
    return reel_table_add(&hosts->by_pid, pid_key, (uintptr_t)host);
}

void hosts_note_exit(struct hosts *hosts, struct host *host, int64_t cpu_ns)
{
    host->has_exited = true;
    host->cpu_ns = later(host->cpu_ns, cpu_ns);
    if (!host->is_visible)
        note_gone(hosts, host, host->last_message_ns + EXIT_GRACE_NS);
}

void hosts_watch(struct hosts *hosts, int64_t now_ns)
{
    struct epoll_event ended[64];
    for (int count; (count = epoll_wait(hosts->watch, ended, REEL_COUNT_OF(ended), 0)) > 0;)
        while (count--)
            note_gone(hosts, ended[count].data.ptr, now_ns);
    struct host *host;
    FOR_EACH_HOST(host, hosts)
    {
        if (!host->is_visible || host->gone_ns != INT64_MAX)
            continue;
        if (host->pidfd < 0 && kill((pid_t)host->process->pid, 0) != 0 && errno == ESRCH)
            note_gone(hosts, host, now_ns);
        else
            host->alive_ns = now_ns;
    }
}

struct burial {
    struct hosts *hosts;
    int64_t time_ns;
};

static bool bury_if_gone(uintptr_t item, void *context)
{
    const struct burial *burial = context;
    struct host *host = (struct host *)item;
    if (host->gone_ns == INT64_MAX || host->gone_ns > burial->time_ns)
        return true;
    end_host(burial->hosts, host, end_of(host));
    return false;
}

void hosts_bury(struct hosts *hosts, int64_t time_ns)
{
    if (hosts->gone_count)
        reel_table_filter(&hosts->by_serial, bury_if_gone, &(struct burial){hosts, time_ns});
}

void hosts_review(struct hosts *hosts, int64_t time_ns)
{
    struct host *host;
    FOR_EACH_HOST(host, hosts)
    {
        waits_publish(&host->waits, time_ns);
        read_cpu_clock(host);
    }
}

void hosts_finish(struct hosts *hosts, int64_t time_ns)
{
    hosts_bury(hosts, INT64_MAX);
    struct host *host;
    FOR_EACH_HOST(host, hosts)
    {
        read_cpu_clock(host);
        settle_accounts(hosts, host, time_ns);
    }
}

void hosts_hold(struct hosts *hosts)
{
    struct host *host;
    FOR_EACH_HOST(host, hosts)
    {
        host->process->object.in_use = true;
        module_map_hold(&host->modules);
        waits_hold(&host->waits);
    }
}
