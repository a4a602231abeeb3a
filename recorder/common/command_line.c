#include "recorder/common/command_line.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

void read_command_line(int pid, char line[REEL_MAX_PATH + 1])
{
    char path[32] = "/proc/self/cmdline";
    if (pid)
        snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, line, REEL_MAX_PATH);
    if (file >= 0)
        close(file);
    if (size <= 0) {
        snprintf(line, REEL_MAX_PATH + 1, "%s", pid ? "" : program_invocation_name);
        return;
    }
    while (size > 0 && !line[size - 1])
        size--;
    line[size] = '\0';
    while (size-- > 0)
        if (!line[size])
            line[size] = ' ';
}
