/* Starts a child as Rust's library does: by pidfd_spawn if that can be found, else by posix_spawn.
 */
#include <dlfcn.h>
#include <spawn.h>

#include "tests/programs/hosts/observe.h"

typedef int spawn_call(int *, const char *, const posix_spawn_file_actions_t *,
                       const posix_spawnattr_t *, char *const *, char *const *);

static void spawn_with(const char *name, spawn_call *fallback, char **environment)
{
    char *words[] = {arguments[0], "child", NULL};
    spawn_call *call = (spawn_call *)dlsym(RTLD_DEFAULT, name);
    siginfo_t end;
    int child;
    say("%s found: %d", name, call != NULL);
    CHECK((call ? call : fallback)(&child, words[0], NULL, NULL, words, environment) == 0);
    CHECK(waitid(call ? P_PIDFD : P_PID, (id_t)child, &end, WEXITED) == 0);
    say("%s: code %d, status %d", name, end.si_code, end.si_status);
}

static void parent(void)
{
    char *empty[] = {NULL};
    set_blocked(ALL_SIGNALS);
    spawn_with("pidfd_spawn", posix_spawn, environ);
    spawn_with("pidfd_spawn", posix_spawn, empty);
    spawn_with("pidfd_spawnp", posix_spawnp, empty);
}

static void child(void)
{
    say("the child has %llx blocked", blocked_signals());
    witness();
}

MAIN(SCENARIO(parent), SCENARIO(child))
