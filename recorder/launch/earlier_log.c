#include "recorder/launch/earlier_log.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

void earlier_log_keep(struct earlier_log *log, const char *path)
{
    *log = (struct earlier_log){.file = -1};
    /* A new log replaces the target of a symbolic link, not the link. */
    if (!realpath(path, log->path)) {
        snprintf(log->path, sizeof log->path, "%s", path);
        return;
    }
    snprintf(log->second_name, sizeof log->second_name, "%s.earlier-%d", log->path, getpid());
    log->has_second_name = link(log->path, log->second_name) == 0;
    struct stat status;
    if (!log->has_second_name && stat(log->path, &status) == 0 && S_ISREG(status.st_mode))
        log->file = open(log->path, O_RDONLY | O_CLOEXEC);
}

void earlier_log_drop(struct earlier_log *log)
{
    if (log->has_second_name)
        unlink(log->second_name);
    if (log->file >= 0)
        close(log->file);
}

static void copy_back(const struct earlier_log *log)
{
    int copy = open(log->path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (copy < 0)
        return;
    while (sendfile(copy, log->file, NULL, INT_MAX) > 0)
        continue;
    close(copy);
}

void earlier_log_restore(struct earlier_log *log)
{
    if (log->has_second_name && rename(log->second_name, log->path) != 0)
        return;
    if (log->file >= 0)
        copy_back(log);
    else if (!log->has_second_name)
        unlink(log->path);
    earlier_log_drop(log);
}
