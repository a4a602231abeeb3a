/* A hook for each function that allocator_calls.h lists. */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_ALLOCATOR_HOOKS_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_ALLOCATOR_HOOKS_H

#include "recorder/host/interpose/redirect.h"

/* An allocator's API under its own prefix. */
struct sr_allocator_api {
    const char *sign; /* a function that no other library has, as one might have a tc_free */
    struct sr_redirections hooks;
};

enum {
    SR_ALLOCATOR_API_COUNT = 7
};

#pragma GCC visibility push(hidden)
extern const struct sr_redirections sr_libc_hooks, sr_replacement_hooks, sr_operator_hooks;
extern const struct sr_allocator_api sr_allocator_apis[SR_ALLOCATOR_API_COUNT];
#pragma GCC visibility pop

#endif
