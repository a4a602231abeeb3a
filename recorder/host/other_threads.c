/* No flag can cover the edges of a tick: the kernel delivers it before our code runs, and its
 * rt_sigreturn follows our last instruction. A thread may be preempted there for any time. So a
 * thread is clear only if it has no flag set, and has since run for a while or fallen asleep.
 *
 * For the same reason the flags need no barrier. One that is not yet visible is like an edge, and a
 * thread that has run that long, or been switched out, sees what was stored before the wait. */
#include "recorder/host/other_threads.h"

#include <linux/futex.h>
#include <sys/single_threaded.h>

#include "common/clock.h"
#include "recorder/common/proc_file.h"
#include "recorder/host/tick_sources.h"

#define PAUSE_NS MILLISECOND
#define PATIENCE_NS (10 * SECOND)
#define PATIENCE_WITH_FLAGS_NS SECOND /* a longjmp out of an event leaves its flag set */
#define PATIENCE_IN_DOUBT_NS (200 * MILLISECOND)
#define PATIENCE_FOR_TURN_NS (2 * PATIENCE_NS)
#define LONGER_THAN_AN_EDGE_NS (MILLISECOND / 5)

/* 0 if the thread has ended, or is the parent's. */
static int64_t cpu_time(const struct sr_thread *thread)
{
    int tid = (int)thread->tid; /* -EPERM if a filter has refused gettid */
    return tid > 0 ? clock_ns(sr_thread_clock(tid, SR_EXACT)) : 0;
}

static bool is_in_recorder(const struct sr_thread *thread)
{
    bool is_busy = thread->is_sampling || thread->cpu.changing;
    for (int i = 0; i < SR_EVENT_WORKSPACES; i++)
        is_busy |= thread->workspaces[i].busy;
    return is_busy;
}

/* Its letter in /proc, or 0. A sanitizer may intercept snprintf and strrchr. */
static int scheduler_state(uint32_t tid)
{
    char path[] = "/proc/self/task////////////stat", stat[48];
    for (char *digit = path + sizeof path - sizeof "/stat"; tid; tid /= 10)
        *--digit = (char)('0' + tid % 10);
    read_proc_file(path, stat, sizeof stat);
    for (size_t end = strlen(stat); end >= 3; end--)
        if (stat[end - 3] == ')')
            return stat[end - 1];
    return 0;
}

/* The state D may be a page fault in a tick, or a long call. Without /proc, a thread that sleeps
 * looks like one that waits for a processor. */
static bool seems_asleep(const struct sr_thread *thread, int64_t waited_ns)
{
    int state = scheduler_state(thread->tid);
    return state == 'S' || state == 'Z' || (state != 'R' && waited_ns >= PATIENCE_IN_DOUBT_NS);
}

static bool is_clear(struct sr_thread *thread, int64_t waited_ns)
{
    if (thread->tid == SR_TID_UNREAD)
        return waited_ns >= PATIENCE_WITH_FLAGS_NS;
    int64_t cpu_ns = thread == sr_tls.thread ? 0 : cpu_time(thread);
    if (!cpu_ns)
        return true;
    if (is_in_recorder(thread) && waited_ns < PATIENCE_WITH_FLAGS_NS) {
        thread->unflagged_from_cpu_ns = 0;
        return false;
    }
    /* The clock goes back if a new thread has taken over the state. */
    if (!thread->unflagged_from_cpu_ns || cpu_ns < thread->unflagged_from_cpu_ns)
        thread->unflagged_from_cpu_ns = cpu_ns;
    return cpu_ns - thread->unflagged_from_cpu_ns >= LONGER_THAN_AN_EDGE_NS ||
           seems_asleep(thread, waited_ns);
}

/* 0 if a filter forbids it. The vDSO might make the call unasked. */
static int64_t guarded_time(void)
{
    struct timespec now = {0};
    sr_call(SYS_clock_gettime, CLOCK_MONOTONIC, (long)&now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* Takes and returns the time waited since `began_ns`. Without a clock, the pauses are added up. */
static int64_t pause_briefly(int64_t began_ns, int64_t waited_ns)
{
    struct timespec pause = timespec_of(PAUSE_NS);
    if (sr_call(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, (long)&pause) == -EPERM)
        sr_call(SYS_futex, (long)&(int){0}, FUTEX_WAIT_PRIVATE, 0, (long)&pause);
    int64_t now_ns = began_ns ? guarded_time() : 0;
    return now_ns ? now_ns - began_ns : waited_ns + PAUSE_NS;
}

void sr_wait_for_other_threads(void)
{
    int64_t began_ns = __libc_single_threaded ? 0 : guarded_time(), waited_ns = 0;
    struct sr_thread *thread = began_ns ? sr_all_threads : NULL;
    for (struct sr_thread *each = thread; each; each = each->next_of_all)
        each->unflagged_from_cpu_ns = is_in_recorder(each) ? 0 : cpu_time(each);
    while (thread && (waited_ns = pause_briefly(began_ns, waited_ns)) < PATIENCE_NS)
        while (thread && is_clear(thread, waited_ns))
            thread = thread->next_of_all;
}

static bool pass_turn(void *from, void *to)
{
    struct sr_identity *identity = sr_session.identity;
    return !identity || atomic_compare_exchange_strong(&identity->has_turn, &from, to) ||
           from == to;
}

void sr_turn_take(void)
{
    if (pass_turn(NULL, &sr_tls))
        return;
    int64_t began_ns = guarded_time(), waited_ns = 0;
    while ((waited_ns = pause_briefly(began_ns, waited_ns)) < PATIENCE_FOR_TURN_NS)
        if (pass_turn(NULL, &sr_tls))
            return;
    sr_session.identity->has_turn = &sr_tls;
}

void sr_turn_end(void)
{
    pass_turn(&sr_tls, NULL);
}
