#ifndef STACKREEL_RECORDER_SOURCES_PERF_GO_FRAMES_H
#define STACKREEL_RECORDER_SOURCES_PERF_GO_FRAMES_H

#include "recorder/sources/perf/remote.h"

/* Appends the frame of a Go function and steps out of it. Where the stack leaves the copy, it
 * appends all the remaining frames. */
enum sr_step go_step(struct remote_walk *walk, const struct region *region,
                     const struct go_function *function);

#endif
