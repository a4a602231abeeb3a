/* Allocates in a signal handler that has interrupted a library. With -DLIBRARY it is that library,
 * which calls nothing, so its only address in a heap profile is no return address. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    STARTING,
    SPINNING,
    DONE
};

void spin(volatile sig_atomic_t *state);

#ifdef LIBRARY
void spin(volatile sig_atomic_t *state)
{
    for (*state = SPINNING; *state != DONE;)
        continue;
}
#else
static volatile sig_atomic_t state;
static void *volatile kept;

static void on_timer(int number)
{
    (void)number;
    if (state != SPINNING)
        return;
    /* NOLINTNEXTLINE(bugprone-signal-handler): it interrupts only a loop */
    kept = malloc(16 << 20);
    state = DONE;
}

int main(void)
{
    signal(SIGALRM, on_timer);
    ualarm(1000, 1000);
    spin(&state);
    ualarm(0, 0);
    return 0;
}
#endif
