/* Whether a stopped thread can call dlopen, and with it malloc, from where it is. */
#ifndef STACKREEL_RECORDER_INJECT_SAFE_POINT_H
#define STACKREEL_RECORDER_INJECT_SAFE_POINT_H

#include "recorder/inject/program.h"
#include "recorder/inject/tracee.h"
#include "recorder/sources/remote/mappings.h"
#include "recorder/sources/remote/walk.h"

#define RUNNING_WITH_ALLOCATOR "running in an executable that has its own allocator"

/* NULL if it can. Otherwise what stands against it, to follow "a thread was". */
const char *safe_point_obstacle(const struct program *program, const struct tracee *tracee,
                                struct remote_walk *walk);

#endif
