/* Runs the command, and stands in for it: signals sent to us go to it, and its status is ours. */
#ifndef STACKREEL_RECORDER_LAUNCH_CHILD_H
#define STACKREEL_RECORDER_LAUNCH_CHILD_H

#include <sys/resource.h>
#include <sys/types.h>

#include "recorder/common/shared.h"

struct child {
    pid_t pid;
    int link; /* a byte lets the child exec; if that fails, errno comes back */
    bool has_ended;
    int wait_status;
    struct rusage usage;
};

/* Call before opening anything. From here on SIGINT and its like no longer end this process. */
void child_take_signals(void);

/* A signal will also ring this area's doorbell. */
void child_ring_on_signal(struct shared_area *area);

/* Whether a signal asked to end the recording while there was no command to pass it to. */
bool child_stop_requested(void);

/* The child waits for child_release or child_abandon. */
bool child_fork(struct child *child, const char *path, char *const argv[], char *const envp[],
                struct reel_error *error);
bool child_release(struct child *child, const char *command, struct reel_error *error);
void child_abandon(struct child *child);

/* Reaps what has ended, without waiting. Returns whether any descendant is left: those that lose
 * their parent become our children. */
bool child_reap(struct child *child);
void child_wait(struct child *child);

/* Returns the command's exit status, or dies of the signal that it died of. */
int child_mirror_status(int wait_status);

#endif
