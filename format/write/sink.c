/* The writer may run inside the profiled program. That can fork, change directory, close our
 * descriptor and reuse its number, or set a file size limit whose signal would kill it. */
#include "format/write/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The lock belongs to the process and not to the descriptor, so that a forked child does not
 * inherit it. Closing any descriptor of the file drops it, so each write takes it again. Where the
 * file system has no locks, the log merely looks abandoned until it is finished. */
static void set_lock(int descriptor, short type)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_len = 1};
    (void)fcntl(descriptor, F_SETLK, &lock);
}

bool reel_is_being_written(int descriptor)
{
    /* Unlike F_GETLK, this sees the calling process's own lock too. */
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_len = 1};
    return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool fail_to_write(const char *name, struct reel_error *error)
{
    return reel_fail_errno(error, "cannot write %s", name);
}

static bool may_replace(const char *path, struct reel_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return (errno == ENOENT && *path) || fail_to_write(path, error);
    if (S_ISDIR(status.st_mode))
        return reel_fail(error, EISDIR, "cannot write %s: it is a directory", path);
    if (!S_ISREG(status.st_mode))
        return reel_fail(error, EINVAL, "cannot write %s: a log must be a regular file, not %s",
                         path, S_ISFIFO(status.st_mode) ? "a pipe" : "a device or socket");
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return true;
    bool busy = reel_is_being_written(descriptor);
    close(descriptor);
    return !busy ||
           reel_fail(error, EBUSY, "cannot write %s: another recording is writing it", path);
}

static char *join(const char *directory, size_t length, const char *name)
{
    size_t size = length + strlen(name) + 2;
    char *path = malloc(size);
    if (path)
        snprintf(path, size, "%.*s/%s", (int)length, directory, name);
    return path;
}

/* Follows a link, so that the rename replaces the file and not the link. */
static char *absolute_path(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved || errno != ENOENT)
        return resolved;
    if (*path == '/')
        return strdup(path);
    char *directory = getcwd(NULL, 0);
    if (directory)
        resolved = join(directory, strlen(directory), path);
    free(directory);
    return resolved;
}

/* With a standard stream closed, the process's own output would otherwise land in the log. */
static int above_standard_streams(int descriptor)
{
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return moved;
}

bool reel_sink_open(struct reel_sink *sink, const char *path, struct reel_error *error)
{
    *sink = (struct reel_sink){.descriptor = -1};
    if (!may_replace(path, error))
        return false;
    if (!(sink->name = strdup(path)) || !(sink->path = absolute_path(path)))
        return fail_to_write(path, error);
    size_t directory_length = (size_t)(strrchr(sink->path, '/') - sink->path);
    char *temporary = join(sink->path, directory_length, ".stackreel-XXXXXX");
    int descriptor = temporary ? mkostemp(temporary, O_CLOEXEC) : -1;
    if (descriptor < 0) {
        fail_to_write(path, error);
        free(temporary);
        return false;
    }
    sink->temporary = temporary;
    sink->descriptor = above_standard_streams(descriptor);
    struct stat status;
    if (sink->descriptor < 0 || fstat(sink->descriptor, &status) != 0)
        return fail_to_write(path, error);
    sink->device = status.st_dev;
    sink->inode = status.st_ino;
    return true;
}

bool reel_sink_publish(struct reel_sink *sink, struct reel_error *error)
{
    if (rename(sink->temporary, sink->path) != 0)
        return fail_to_write(sink->name, error);
    free(sink->temporary);
    sink->temporary = NULL;
    return true;
}

static bool is_our_file(const struct reel_sink *sink, const struct stat *status)
{
    return status->st_dev == sink->device && status->st_ino == sink->inode;
}

static bool has_descriptor(const struct reel_sink *sink, struct stat *status)
{
    return sink->descriptor >= 0 && fstat(sink->descriptor, status) == 0 &&
           is_our_file(sink, status);
}

static bool reopen(struct reel_sink *sink, struct stat *status)
{
    sink->descriptor = -1;
    if (stat(sink->path, status) != 0 || !is_our_file(sink, status))
        return false;
    sink->descriptor = above_standard_streams(open(sink->path, O_RDWR | O_CLOEXEC));
    return has_descriptor(sink, status);
}

static bool is_intact(struct reel_sink *sink, struct reel_error *error)
{
    struct stat status;
    if (!has_descriptor(sink, &status) && !reopen(sink, &status))
        return reel_fail(error, EBADF, "cannot write %s: the program closed its descriptor",
                         sink->name);
    if (status.st_nlink == 0)
        return reel_fail(error, ENOENT, "%s was removed or replaced while it was being written",
                         sink->name);
    if ((uint64_t)status.st_size < sink->size)
        return reel_fail(error, EIO, "%s was truncated while it was being written", sink->name);
    return true;
}

static bool passes_file_size_limit(uint64_t end)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
           end > limit.rlim_cur;
}

bool reel_sink_write(struct reel_sink *sink, uint64_t offset, const void *data, size_t size,
                     struct reel_error *error)
{
    if (!is_intact(sink, error))
        return false;
    if (passes_file_size_limit(offset + size)) {
        errno = EFBIG;
        return fail_to_write(sink->name, error);
    }
    set_lock(sink->descriptor, F_WRLCK);
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(sink->descriptor, (const char *)data + done, size - done,
                                 (off_t)(offset + done));
        if (written == 0)
            errno = ENOSPC;
        if (written > 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return fail_to_write(sink->name, error);
    }
    if (offset + size > sink->size)
        sink->size = offset + size;
    return true;
}

void reel_sink_unlock(struct reel_sink *sink)
{
    struct stat status;
    if (has_descriptor(sink, &status))
        set_lock(sink->descriptor, F_UNLCK);
}

void reel_sink_close(struct reel_sink *sink)
{
    struct stat status;
    if (has_descriptor(sink, &status))
        close(sink->descriptor);
    if (sink->temporary)
        unlink(sink->temporary);
    free(sink->temporary);
    free(sink->path);
    free(sink->name);
    *sink = (struct reel_sink){.descriptor = -1};
}
