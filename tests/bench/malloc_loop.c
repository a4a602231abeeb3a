/* `malloc_loop PAIRS` allocates and frees small blocks, and prints their bytes and what it cost.
 * With a second argument it first waits for SIGUSR1. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static __attribute__((noinline)) size_t churn(size_t pairs)
{
    size_t bytes = 0;
    for (size_t i = 0; i < pairs; i++) {
        size_t size = 16 + 16 * (i % 8);
        void *block = malloc(size);
        __asm__ __volatile__("" : : "r"(block) : "memory");
        free(block);
        bytes += size;
    }
    return bytes;
}

static void wake(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    if (argc > 2) {
        /* Not sigwait: a lone thread that waits there cannot be attached to. */
        sigset_t go, others;
        signal(SIGUSR1, wake);
        sigemptyset(&go);
        sigaddset(&go, SIGUSR1);
        sigprocmask(SIG_BLOCK, &go, &others);
        puts("waiting");
        fflush(stdout);
        sigsuspend(&others);
    }
    clock_t began = clock();
    size_t bytes = churn(strtoul(argv[1], NULL, 10));
    printf("cpu_ns %ld\nbytes %zu\n", (clock() - began) * (1000000000 / CLOCKS_PER_SEC), bytes);
    return 0;
}
