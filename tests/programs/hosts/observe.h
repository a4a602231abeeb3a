/* For programs whose output is compared, line by line, with that of an unrecorded run. */
#ifndef STACKREEL_TESTS_OBSERVE_H
#define STACKREEL_TESTS_OBSERVE_H

#include <sched.h>
#include <stdarg.h>

#include "tests/programs/truth/truth.h"

/* Enough CPU time for a tick of any clock: no kernel's timers fire less often. */
#define TICK_NS (10 * MS)

/* One write a line and no allocation, so that a handler or a sandbox may call it. */
static inline __attribute__((format(printf, 1, 2))) void say(const char *format, ...)
{
    char line[1024];
    int saved_errno = errno;
    va_list values;
    va_start(values, format);
    int length = vsnprintf(line, sizeof line - 1, format, values);
    va_end(values);
    CHECK(length >= 0 && (size_t)length < sizeof line - 1);
    line[length++] = '\n';
    CHECK(write(STDOUT_FILENO, line, (size_t)length) == length);
    errno = saved_errno;
}

/* The two numbers below SIGRTMIN are the C library's own. */
static inline bool can_be_caught(int number)
{
    return number != SIGKILL && number != SIGSTOP && (number <= SIGSYS || number >= SIGRTMIN);
}

/* The next signal that can be caught, or 0 after the last. */
static inline int next_signal(int number)
{
    while (++number <= SIGRTMAX)
        if (can_be_caught(number))
            return number;
    return 0;
}

static inline unsigned long long bit_of(int number)
{
    return 1ULL << (number - 1);
}

static inline unsigned long long bits_of(const sigset_t *set)
{
    unsigned long long bits = 0;
    for (int number = next_signal(0); number; number = next_signal(number))
        if (sigismember(set, number))
            bits |= bit_of(number);
    return bits;
}

static inline sigset_t set_of(unsigned long long bits)
{
    sigset_t set;
    sigemptyset(&set);
    for (int number = next_signal(0); number; number = next_signal(number))
        if (bits & bit_of(number))
            sigaddset(&set, number);
    return set;
}

#define NO_SIGNALS 0ULL
#define ALL_SIGNALS (~0ULL)

static inline void set_blocked(unsigned long long bits)
{
    sigset_t set = set_of(bits);
    CHECK(pthread_sigmask(SIG_SETMASK, &set, NULL) == 0);
}

static inline unsigned long long blocked_signals(void)
{
    sigset_t set;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &set) == 0);
    return bits_of(&set);
}

static inline unsigned long long pending_signals(void)
{
    sigset_t set;
    CHECK(sigpending(&set) == 0);
    return bits_of(&set);
}

static inline unsigned long long signals_handled_by(void (*handler)(int))
{
    unsigned long long bits = 0;
    for (int number = next_signal(0); number; number = next_signal(number)) {
        struct sigaction action;
        CHECK(sigaction(number, NULL, &action) == 0);
        if (action.sa_handler == handler)
            bits |= bit_of(number);
    }
    return bits;
}

static inline void handle_every_signal(void (*handler)(int), int flags)
{
    for (int number = next_signal(0); number; number = next_signal(number))
        set_handler(number, handler, flags);
}

/* Works for a random time below `most_ns`, with no system call that would deliver a tick. So what
 * comes next meets the sampling period at every point. */
static inline void work_briefly(int64_t most_ns)
{
    static _Thread_local uint64_t state = 1;
    int64_t end = now_ns() + (int64_t)next_random(&state) % most_ns;
    while (now_ns() < end)
        continue;
}

/* Runs one case in a process of its own, so that its death does not hide the other cases. */
static inline void run_apart(const char *name, void (*run)(void))
{
    say("%s: status %#x", name, wait_status(start_child(run)));
}

static inline void stay_on_this_processor(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

/* For a program whose parent is the recorder. Each processor has a buffer of samples, which
 * holds 250 ms and tells of its overflow with the next sample that fits. */
static inline void stall_collector(void)
{
    stay_on_this_processor();
    CHECK(kill(getppid(), SIGSTOP) == 0);
    spin(400 * MS);
    CHECK(kill(getppid(), SIGCONT) == 0);
}

static inline bool has_timer(pid_t tid)
{
    char text[4096] = "", wanted[32];
    int file = open("/proc/self/timers", O_RDONLY);
    CHECK(read(file, text, sizeof text - 1) >= 0 && close(file) == 0);
    snprintf(wanted, sizeof wanted, "tid.%d\n", tid);
    return strstr(text, wanted);
}

static inline void dump_no_core(void)
{
    struct rlimit none = {0, 0};
    CHECK(setrlimit(RLIMIT_CORE, &none) == 0);
}

#endif
