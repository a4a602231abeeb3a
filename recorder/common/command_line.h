#ifndef STACKREEL_RECORDER_COMMON_COMMAND_LINE_H
#define STACKREEL_RECORDER_COMMON_COMMAND_LINE_H

#include "format/model.h"

/* A process's arguments, joined by spaces and cut to fit; pid 0 is the caller. */
void read_command_line(int pid, char line[REEL_MAX_PATH + 1]);

#endif
