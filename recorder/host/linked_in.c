/* The static library. It interposes nothing, and under `stackreel record` it hands the API to the
 * preloaded library, so that the process has one recorder. */
#include <dlfcn.h>
#include <pthread.h>

#include "recorder/host/hooks.h"

const struct sr_api *sr_preloaded;

bool sr_hooks_are_reached(void)
{
    return false;
}

bool sr_hooks_come_last(void)
{
    return false;
}

bool sr_hooks_start_heap(void)
{
    return false;
}

void sr_hooks_stop_heap(void)
{
}

void sr_hooks_check_heap(void)
{
}

bool sr_find_shared_api(void *scope, struct sr_api *api)
{
    /* An older library lacks these, and still records the rest. */
    api->span_enter = dlsym(scope, "stackreel_span_enter");
    api->span_leave = dlsym(scope, "stackreel_span_leave");
    bool is_found = (api->kind = dlsym(scope, "stackreel_kind")) &&
                    (api->event = dlsym(scope, "stackreel_event")) &&
                    (api->event_pcs = dlsym(scope, "stackreel_event_pcs")) &&
                    (api->label = dlsym(scope, "stackreel_label")) &&
                    (api->mark = dlsym(scope, "stackreel_mark")) &&
                    (api->start = dlsym(scope, "stackreel_start")) &&
                    (api->stop = dlsym(scope, "stackreel_stop"));
    dlerror(); /* the program must not find our failure there */
    return is_found;
}

static void find_preloaded(void)
{
    static struct sr_api api;
    if (sr_find_shared_api(RTLD_NEXT, &api))
        sr_preloaded = &api;
}

const struct sr_api *sr_hooks_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_preloaded);
    return sr_preloaded_api();
}

__attribute__((constructor(101))) static void prepare_early(void)
{
    sr_hooks_prepare();
}
