/* What is known, as a program is started, that may keep it from joining the recording. */
#ifndef STACKREEL_RECORDER_COMMON_OUTLOOK_H
#define STACKREEL_RECORDER_COMMON_OUTLOOK_H

#include <stdint.h>

enum exec_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_OTHER_RECORDING,
    OBSTACLE_SANDBOX,
    OBSTACLE_LIBRARY_UNREADABLE,
    OBSTACLE_FILE_LIMIT, /* these three have a limit, and may do no harm */
    OBSTACLE_SPACE_LIMIT,
    OBSTACLE_DATA_LIMIT,
    OBSTACLE_COUNT,
};

struct exec_outlook {
    enum exec_obstacle obstacle;
    uint64_t limit;
};

/* The tightest of this process's limits, which its programs inherit. Safe after vfork. */
struct exec_outlook outlook_from_limits(void);

#endif
