/* What the recorder and the analyzer both know about where files are. */
#ifndef STACKREEL_COMMON_BINARY_DEBUG_PLACES_H
#define STACKREEL_COMMON_BINARY_DEBUG_PLACES_H

#include <string.h>

#include "common/text/strings.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* Removes the /proc/PID/root under which an attached container's files are recorded. */
static inline const char *path_within_root(const char *path)
{
    if (!has_prefix(path, "/proc/"))
        return path;
    const char *rest = path + strlen("/proc/");
    rest += strspn(rest, "0123456789");
    return has_prefix(rest, "/root/") ? rest + strlen("/root") : path;
}

#endif
