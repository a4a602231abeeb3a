#include "recorder/host/interpose/library_list.h"

#include <dlfcn.h>
#include <unistd.h>

#include "recorder/host/interpose/next.h"

SR_DECLARE_NEXT(dlclose);

static _Atomic unsigned closing_count;
static _Atomic int looking_pid; /* a child of fork must not wait for its parent's look */

SR_EXPORT int dlclose(void *library)
{
    closing_count++;
    while (looking_pid && looking_pid == getpid())
        sr_call(SYS_sched_yield);
    int result = SR_NEXT(dlclose)(library);
    closing_count--;
    return result;
}

/* Until it can be found by address, a library may yet be unloaded by the dlopen that fails. */
static bool is_loaded(const struct link_map *library)
{
    struct dl_find_object found;
    return library && _dl_find_object(library->l_ld, &found) == 0 && found.dlfo_link_map == library;
}

bool sr_any_library(bool (*test)(const struct link_map *library))
{
    int pid = getpid();
    if (atomic_exchange(&looking_pid, pid) == pid)
        return false; /* another thread is looking */
    bool is_found = false;
    for (const struct link_map *library = closing_count ? NULL : _r_debug.r_map;
         !is_found && is_loaded(library); library = library->l_next)
        is_found = test(library);
    looking_pid = 0;
    return is_found;
}
