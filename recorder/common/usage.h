/* What the kernel says that a process uses. */
#ifndef STACKREEL_RECORDER_COMMON_USAGE_H
#define STACKREEL_RECORDER_COMMON_USAGE_H

#include "format/model.h"

/* Fills in the memory and the threads from a process's folder in /proc, if it can be read. */
void usage_read(const char *folder, struct reel_usage *usage);

#endif
