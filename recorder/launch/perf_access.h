#ifndef STACKREEL_RECORDER_LAUNCH_PERF_ACCESS_H
#define STACKREEL_RECORDER_LAUNCH_PERF_ACCESS_H

/* What a perf event of ours may sample, and so one of a command that keeps our privileges. */
enum perf_access {
    PERF_ACCESS_NONE,
    PERF_ACCESS_USER_TIME,
    PERF_ACCESS_ALL_TIME,
};

/* A seccomp filter may kill for the call instead of refusing it, so a child of ours tries. */
enum perf_access perf_access_probe(void);

#endif
