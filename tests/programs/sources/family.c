/* A process that forks, and a child that execs. Each of the three images allocates, spins, and
 * prints its pid, its role, the bytes that it kept and the CPU nanoseconds that it spun. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

static void *volatile kept;

__attribute__((noinline)) static int64_t spin(int64_t duration_ns)
{
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), spun_ns = 0;
    while (spun_ns < duration_ns) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        spun_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    }
    return spun_ns;
}

#define ROLE(name, size, duration_ms)                                                              \
    __attribute__((noinline)) static void name(void)                                               \
    {                                                                                              \
        kept = malloc(size);                                                                       \
        int64_t spun_ns = spin((duration_ms)*MILLISECOND);                                         \
        dprintf(STDOUT_FILENO, "%d %s %d %lld\n", getpid(), #name, size, (long long)spun_ns);      \
    }

ROLE(as_parent, 100001, 300)
ROLE(as_child, 200002, 400)
ROLE(after_exec, 300003, 500)

int main(int argc, char **argv)
{
    if (argc > 1) {
        after_exec();
        return 0;
    }
    as_parent();
    if (fork() == 0) {
        as_child();
        execl(argv[0], argv[0], "again", NULL);
        return 1;
    }
    int status;
    return wait(&status) < 0 || status;
}
