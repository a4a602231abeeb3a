/* Keeps the recorder's heap hook busy, and calls nothing but the allocator and the clock. */
#include <stdlib.h>
#include <time.h>

void *volatile kept;

static __attribute__((noinline)) void churn(void)
{
    for (int i = 0; i < 10000; i++) {
        kept = calloc(1, 4000);
        free(kept);
    }
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 2)
        churn();
    return 0;
}
