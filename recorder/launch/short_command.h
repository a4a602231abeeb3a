/* A command may be too short for the collector to read its memory. The peak that the kernel reports
 * to its parent stands in. */
#ifndef STACKREEL_RECORDER_LAUNCH_SHORT_COMMAND_H
#define STACKREEL_RECORDER_LAUNCH_SHORT_COMMAND_H

#include "recorder/collector/collector.h"
#include "recorder/launch/child.h"
#include "recorder/sources/slots/execs.h"

struct short_command {
    struct child *child;
    const struct execs *execs;
    const struct processes *processes;
    int64_t earlier_shared_bytes;
};

/* Call it before the child is released. `command` must not move. */
void short_command_watch(struct short_command *command, struct collector *collector,
                         struct child *child, const struct execs *execs);

#endif
