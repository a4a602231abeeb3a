#ifndef STACKREEL_TESTS_PROGRAMS_ATTACH_WORK_H
#define STACKREEL_TESTS_PROGRAMS_ATTACH_WORK_H

#include <stdio.h>
#include <time.h>
#include <unistd.h>

static inline long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Defines a function that uses 200 ms of CPU, and prints its name and what it really used. */
#define WORK(name, step)                                                                           \
    __attribute__((noinline)) void name(void)                                                      \
    {                                                                                              \
        long start = cpu_ns();                                                                     \
        while (cpu_ns() - start < 200000000)                                                       \
            for (volatile int i = 0; i < 50000; i++)                                               \
                (void)(step);                                                                      \
        dprintf(STDOUT_FILENO, "%s %ld\n", #name, cpu_ns() - start);                               \
    }

#endif
