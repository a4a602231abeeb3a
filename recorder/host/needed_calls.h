/* The system calls that each part of the recorder cannot do without, or makes past sr_call. A
 * seccomp filter that does not allow them all ends that part. Each list ends with -1. */
#ifndef STACKREEL_RECORDER_HOST_NEEDED_CALLS_H
#define STACKREEL_RECORDER_HOST_NEEDED_CALLS_H

extern const int sr_calls_for_events[];
extern const int sr_calls_for_ticks[];
extern const int sr_calls_for_perf[];

/* All that a new program may make, as it knows nothing of the filters that it has inherited. Only
 * those for perf events are left out. */
extern const int sr_calls_to_join[];

/* What stackreel_start needs beyond those. */
extern const int sr_calls_to_collect[];

#endif
