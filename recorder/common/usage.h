/* What the kernel says that a process uses. */
#ifndef STACKREEL_RECORDER_COMMON_USAGE_H
#define STACKREEL_RECORDER_COMMON_USAGE_H

#include "format/model.h"

/* Fills in the memory and the threads from a process's folder in /proc, as far as it can be read.
 * It takes no lock of the process's, and may be called in a signal handler. */
void usage_read(const char *folder, struct reel_usage *usage);

#endif
