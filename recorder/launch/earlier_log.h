/* Whether a command starts is known only after its log exists. Until then the file that the log
 * replaced is kept under a second name or, where it can have none, kept open. */
#ifndef STACKREEL_RECORDER_LAUNCH_EARLIER_LOG_H
#define STACKREEL_RECORDER_LAUNCH_EARLIER_LOG_H

#include <limits.h>
#include <stdbool.h>

struct earlier_log {
    char path[PATH_MAX];
    int file;
    bool has_second_name;
    char second_name[PATH_MAX + 32];
};

void earlier_log_keep(struct earlier_log *log, const char *path);
void earlier_log_drop(struct earlier_log *log);

/* Removes the new log, and puts back what was there. */
void earlier_log_restore(struct earlier_log *log);

#endif
