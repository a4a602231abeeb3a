/* Spends a fifth of a second of CPU time, mostly in an inlined function. */
#include <time.h>

static volatile unsigned state;

static inline __attribute__((always_inline)) void mix(void)
{
    for (unsigned i = 0; i < 100000; i++)
        state = state * 31 + i;
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        mix();
    return 0;
}
