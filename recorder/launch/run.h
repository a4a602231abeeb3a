/* One run of `stackreel record`, by either way of recording. */
#ifndef STACKREEL_RECORDER_LAUNCH_RUN_H
#define STACKREEL_RECORDER_LAUNCH_RUN_H

#include "recorder/collector/collector.h"
#include "recorder/launch/target.h"

struct run {
    const char *path;
    struct record_options options;
    int64_t duration_ns; /* 0 for no limit */
    char *const *argv;   /* NULL when attaching to `pid` */
    const char *command; /* as it goes into the log */
    const struct target *target;
    int pid;
    void (*warn)(const char *format, ...);
    /* Called when the log is finished, or has failed: then the command may still be running. */
    void (*on_end)(const struct run *run, const struct collector_totals *totals,
                   const struct reel_error *failure);
};

enum run_outcome {
    RUN_RECORDED,
    RUN_LOG_FAILED, /* part of the way; on_end has said so */
    RUN_NO_LOG,     /* these three fill the error, and nothing has run */
    RUN_NO_EXEC,
    RUN_NO_SAMPLING, /* the kernel refuses to let the target be sampled from outside */
};

/* Each sets the command's wait status if there is one that ran. */
enum run_outcome run_preloaded(const struct run *run, int *wait_status, struct reel_error *error);
enum run_outcome run_attached(const struct run *run, int *wait_status, struct reel_error *error);

#endif
