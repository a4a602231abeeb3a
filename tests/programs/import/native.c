/* Allocates and spins on known call paths, for gperftools and jemalloc to profile. */
#include <stdlib.h>
#include <time.h>

enum {
    BLOCK_SIZE = 4096,
    KEPT_BLOCKS = 100,
    FREED_BLOCKS = 50,
};

static void *volatile last_block;
static volatile unsigned long work;

static inline __attribute__((always_inline)) void inner(void)
{
    last_block = malloc(BLOCK_SIZE);
}

static inline __attribute__((always_inline)) void middle(void)
{
    inner();
}

static __attribute__((noinline)) void keep(void)
{
    for (int i = 0; i < KEPT_BLOCKS; i++)
        middle();
}

static __attribute__((noinline)) void churn(void)
{
    for (int i = 0; i < FREED_BLOCKS; i++) {
        inner();
        free(last_block);
    }
}

static inline __attribute__((always_inline)) void step(void)
{
    for (int i = 0; i < 1000000; i++)
        work++;
}

static __attribute__((noinline)) void spin(clock_t until)
{
    while (clock() < until)
        step();
}

/* The argument is how many milliseconds to spin. */
int main(int argc, char **argv)
{
    keep();
    churn();
    spin(argc > 1 ? strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000) : 0);
    return 0;
}
