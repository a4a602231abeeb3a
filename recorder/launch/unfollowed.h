/* Says why a program that was started did not join the recording. */
#ifndef STACKREEL_RECORDER_LAUNCH_UNFOLLOWED_H
#define STACKREEL_RECORDER_LAUNCH_UNFOLLOWED_H

#include "recorder/common/outlook.h"
#include "recorder/recorder.h"

/* `program` is as it was given to exec. */
void unfollowed_explain(const struct record_job *job, const char *program,
                        struct exec_outlook outlook, bool is_sampled_from_outside);

#endif
