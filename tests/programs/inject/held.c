/* Holds a thread in a signal's handler at each of the first instructions of a call in turn, until a
 * line of input comes. Then each goes on from there, and its call must still work. */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum call {
    MALLOC,
    CALLOC,
    REALLOC,
    FREE,
    POSIX_MEMALIGN,
    CALLS,
};

enum {
    STEPS = 14,
    THREADS = STEPS * CALLS,
};

static sem_t held, released;
static __thread void *function;
static __thread char *old;
static __thread int steps_left;

static void hold(void)
{
    sem_post(&held);
    sem_wait(&released);
}

#ifdef __x86_64__

#define TRAP_FLAG 0x100

static void step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    static __thread _Bool has_entered;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    has_entered |= registers[REG_RIP] == (greg_t)function;
    if (!has_entered || steps_left--)
        return;
    registers[REG_EFL] &= ~TRAP_FLAG;
    hold();
}

static inline __attribute__((always_inline)) void begin_steps(void)
{
    __asm__ volatile("pushf\n orq %0, (%%rsp)\n popf" : : "i"(TRAP_FLAG) : "memory", "cc");
}

static void end_steps(void)
{
}

#else

/* A thread cannot step itself, so it sets a breakpoint that many instructions into the function. */
static __thread long breakpoint;

static void step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    close((int)breakpoint);
    breakpoint = -1;
    hold();
}

static void begin_steps(void)
{
    struct perf_event_attr event = {.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof event,
                                    .sample_period = 1,
                                    .bp_type = HW_BREAKPOINT_X,
                                    .bp_addr = (size_t)function + 4 * (size_t)steps_left,
                                    .bp_len = HW_BREAKPOINT_LEN_4,
                                    .exclude_kernel = 1,
                                    .remove_on_exec = 1,
                                    .sigtrap = 1};
    if ((breakpoint = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0)) < 0)
        abort();
}

/* A branch may have led past it, but not past the first. */
static void end_steps(void)
{
    if (breakpoint >= 0 && !steps_left)
        abort();
    if (breakpoint >= 0)
        step(0, NULL, NULL);
}

#endif

static void *call(void *index)
{
    void *functions[CALLS] = {malloc, calloc, realloc, free, posix_memalign};
    size_t which = (size_t)index % CALLS;
    char *block = NULL;
    old = memcpy(malloc(100), "kept", sizeof "kept");
    size_t arguments[CALLS][3] = {
        {300}, {30, 10}, {(size_t)old, 300}, {(size_t)old}, {(size_t)&block, 64, 300}};
    function = functions[which];
    steps_left = (int)((size_t)index / CALLS);
    begin_steps();
    char *result = ((char *(*)(size_t, size_t, size_t))function)(
        arguments[which][0], arguments[which][1], arguments[which][2]);
    end_steps();
    if (which == FREE)
        return NULL;
    block = which == POSIX_MEMALIGN ? block : result;
    if (!block || (which == CALLOC && block[299]) ||
        (which == REALLOC && strcmp(block, "kept") != 0))
        abort();
    free(memset(block, 1, 300));
    return NULL;
}

int main(void)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, NULL);
    sem_init(&held, 0, 0);
    sem_init(&released, 0, 0);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        pthread_create(&threads[i], NULL, call, (void *)i);
        sem_wait(&held);
    }
    for (char line[64]; puts("ok"), fflush(stdout), fgets(line, sizeof line, stdin);) {
        for (size_t i = 0; i < THREADS; i++)
            sem_post(&released);
        for (size_t i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    return 0;
}
