#include "recorder/common/usage.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/common/proc_file.h"
#include "recorder/common/system_call.h"

enum {
    PATH_ROOM = 40
};

static const char *path_of(char path[PATH_ROOM], const char *folder, const char *name)
{
    size_t size = strlen(folder);
    memcpy(path, folder, size + 1);
    memcpy(path + size, name, strlen(name) + 1);
    return path;
}

static uint64_t next_number(const char **text)
{
    uint64_t number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = 10 * number + (uint64_t)(**text - '0');
    *text += **text == ' ';
    return number;
}

/* statm begins with the pages that are mapped, resident, and resident in files or shared memory. */
static void read_memory(const char *folder, struct reel_usage *usage)
{
    char path[PATH_ROOM], text[80];
    if (!read_proc_file(path_of(path, folder, "/statm"), text, sizeof text))
        return;
    const char *rest = text;
    next_number(&rest);
    uint64_t resident = next_number(&rest), shared = next_number(&rest);
    usage->rss_bytes = (int64_t)resident * getpagesize();
    usage->anonymous_bytes = resident > shared ? (int64_t)(resident - shared) * getpagesize() : 0;
}

void usage_read(const char *folder, struct reel_usage *usage)
{
    read_memory(folder, usage);
    char path[PATH_ROOM];
    struct stat tasks = {0}; /* it has a link for each thread, and two more */
    if (sr_call(SYS_newfstatat, AT_FDCWD, (long)path_of(path, folder, "/task"), (long)&tasks) ==
            0 &&
        tasks.st_nlink > 2)
        usage->threads = (uint32_t)(tasks.st_nlink - 2);
}
