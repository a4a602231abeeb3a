#include "recorder/common/proc_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/common/system_call.h"

bool read_proc_file(const char *path, char *text, size_t capacity)
{
    long file = sr_open(path);
    long size = file < 0 ? 0 : sr_call(SYS_read, file, (long)text, (long)capacity - 1);
    if (file >= 0)
        sr_call(SYS_close, file);
    while (size > 0 && !text[size - 1])
        size--;
    text[size > 0 ? size : 0] = '\0';
    for (long i = 0; i < size; i++)
        if (!text[i])
            text[i] = ' ';
    return size > 0;
}

uint64_t proc_field(const char *text, const char *label, int base)
{
    const char *line = text ? strstr(text, label) : NULL;
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

void read_command_line(int pid, char line[REEL_MAX_PATH + 1])
{
    char path[32] = "/proc/self/cmdline";
    if (pid)
        snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    if (!read_proc_file(path, line, REEL_MAX_PATH + 1) && !pid)
        snprintf(line, REEL_MAX_PATH + 1, "%s", program_invocation_name);
}
