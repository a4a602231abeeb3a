#include "recorder/launch/earlier_log.h"

#include <stdio.h>
#include <unistd.h>

void earlier_log_keep(struct earlier_log *log, const char *path)
{
    log->path = path;
    snprintf(log->second_name, sizeof log->second_name, "%s.earlier-%d", path, getpid());
    log->is_kept = link(path, log->second_name) == 0;
}

void earlier_log_drop(struct earlier_log *log)
{
    if (log->is_kept)
        unlink(log->second_name);
}

void earlier_log_restore(struct earlier_log *log)
{
    if (!log->is_kept)
        unlink(log->path);
    else if (rename(log->second_name, log->path) == 0)
        unlink(log->second_name); /* rename does nothing if both name one file */
}
