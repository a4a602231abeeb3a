#include "recorder/common/outlook.h"

#include <sys/resource.h>

#include "recorder/common/system_call.h"

/* With more than these, a process hardly ever has no descriptor left after exec. */
#define FEW_FILES 16

static uint64_t limit_on(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    sr_call(SYS_prlimit64, 0, resource, 0, (long)&limit);
    return limit.rlim_cur;
}

struct exec_outlook outlook_from_limits(void)
{
    uint64_t files = limit_on(RLIMIT_NOFILE), space = limit_on(RLIMIT_AS);
    uint64_t data = limit_on(RLIMIT_DATA);
    if (files <= FEW_FILES)
        return (struct exec_outlook){OBSTACLE_FILE_LIMIT, files};
    if (data < space)
        return (struct exec_outlook){OBSTACLE_DATA_LIMIT, data};
    return (struct exec_outlook){space == RLIM_INFINITY ? OBSTACLE_NONE : OBSTACLE_SPACE_LIMIT,
                                 space == RLIM_INFINITY ? 0 : space};
}
