/* Preloaded, makes one call fail.
 *
 *   FAIL_ALLOCATION=N, FAIL_WRITE=N   which call, from 1; writes to the standard streams are spared
 *   FAIL_COUNTS=FILE                  receives the numbers of allocations and writes, at exit */
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

struct fault {
    long nth;
    atomic_long calls;
};

static struct fault allocation, writing;
static bool started;

static long setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void start(void)
{
    allocation.nth = setting("FAIL_ALLOCATION");
    writing.nth = setting("FAIL_WRITE");
    started = true;
}

__attribute__((destructor)) static void report(void)
{
    started = false;
    const char *path = getenv("FAIL_COUNTS");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (file) {
        fprintf(file, "%ld %ld\n", (long)allocation.calls, (long)writing.calls);
        fclose(file);
    }
}

static bool strikes(struct fault *fault, int code)
{
    if (!started || ++fault->calls != fault->nth)
        return false;
    errno = code;
    return true;
}

void *malloc(size_t size)
{
    return strikes(&allocation, ENOMEM) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return strikes(&allocation, ENOMEM) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return size && strikes(&allocation, ENOMEM) ? NULL : __libc_realloc(memory, size);
}

ssize_t write(int descriptor, const void *data, size_t size)
{
    if (descriptor > STDERR_FILENO && strikes(&writing, ENOSPC))
        return -1;
    return syscall(SYS_write, descriptor, data, size);
}

ssize_t pwrite64(int descriptor, const void *data, size_t size, off64_t offset)
{
    return strikes(&writing, ENOSPC) ? -1 : syscall(SYS_pwrite64, descriptor, data, size, offset);
}

ssize_t pwrite(int descriptor, const void *data, size_t size, off_t offset)
{
    return pwrite64(descriptor, data, size, offset);
}

int fsync(int descriptor)
{
    (void)descriptor; /* a sweep need not wait for the disk */
    return strikes(&writing, ENOSPC) ? -1 : 0;
}

int fdatasync(int descriptor)
{
    return fsync(descriptor);
}
