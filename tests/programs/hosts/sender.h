/* A second process that acts once the program sleeps in a call. No result then depends on speed. */
#ifndef STACKREEL_TESTS_SENDER_H
#define STACKREEL_TESTS_SENDER_H

#include <stdatomic.h>
#include <sys/prctl.h>

#include "tests/programs/hosts/observe.h"

static struct {
    pid_t program, pid;
    int stat_file;
    struct {
        atomic_int entered, left, served;
    } * calls;
} sender;

static inline char program_state(void)
{
    char text[512];
    ssize_t length = pread(sender.stat_file, text, sizeof text - 1, 0);
    CHECK(length > 0);
    text[length] = '\0';
    return strrchr(text, ')')[2];
}

/* Returns false if the program leaves its call first. */
static inline bool wait_for_state(char state)
{
    for (;;) {
        bool reached = program_state() == state;
        if (sender.calls->left > sender.calls->served)
            return false;
        if (reached)
            return true;
        usleep(20);
    }
}

static inline void start_sender(void (*act)(void))
{
    sender.program = getpid();
    sender.stat_file = open("/proc/self/stat", O_RDONLY);
    sender.calls = map_shared(sizeof *sender.calls);
    sender.pid = fork();
    CHECK(sender.stat_file >= 0 && sender.pid >= 0);
    if (sender.pid != 0)
        return;
    CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    for (;; sender.calls->served++) {
        while (sender.calls->entered == sender.calls->served)
            usleep(20);
        if (wait_for_state('S'))
            act();
    }
}

static inline void stop_sender(void)
{
    CHECK(kill(sender.pid, SIGKILL) == 0 && wait_status(sender.pid) == SIGKILL);
    CHECK(close(sender.stat_file) == 0);
}

/* Works, then makes a call that the sender acts on. Returns the call's errno, or 0. */
static inline int call_with_sender(long (*call)(void))
{
    work_briefly(200 * US);
    sender.calls->entered++;
    int error = call() < 0 ? errno : 0;
    sender.calls->left++;
    while (sender.calls->served < sender.calls->left)
        usleep(20);
    return error;
}

#endif
