/* A library like Java's libjsig: once SIGUSR1 has a handler, it installs no other. */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>

int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    static bool is_set;
    __typeof__(&sigaction) next = dlsym(RTLD_NEXT, "sigaction");
    if (number != SIGUSR1 || !action)
        return next(number, action, old);
    bool was_set = is_set;
    is_set = true;
    return next(number, was_set ? 0 : action, old);
}
