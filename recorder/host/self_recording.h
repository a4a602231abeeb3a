/* stackreel_start and stackreel_stop: the collector runs on a thread of the program. */
#ifndef STACKREEL_RECORDER_HOST_SELF_RECORDING_H
#define STACKREEL_RECORDER_HOST_SELF_RECORDING_H

#include <stdbool.h>

int sr_self_start(const char *path, const char *options);
int sr_self_stop(void);
bool sr_self_is_recording(void);

#endif
