#include "analyzer/store/sqlite/descriptor_vfs.h"

#include <errno.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"

struct descriptor_file {
    sqlite3_file base;
    int descriptor;
};

static sqlite3_vfs *system_vfs;
static int last_errno;

static int descriptor_of(sqlite3_file *file)
{
    return ((struct descriptor_file *)file)->descriptor;
}

static int failure(int status)
{
    last_errno = errno;
    return errno == ENOSPC ? SQLITE_FULL : status;
}

static int read_file(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    ssize_t got = pread(descriptor_of(file), data, (size_t)size, offset);
    if (got < 0)
        return failure(SQLITE_IOERR_READ);
    memset((char *)data + got, 0, (size_t)(size - got));
    return got == size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int write_file(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    for (ssize_t done = 0, wrote; done < size; done += wrote) {
        wrote = pwrite(descriptor_of(file), (const char *)data + done, (size_t)(size - done),
                       offset + done);
        if (wrote <= 0)
            return failure(SQLITE_IOERR_WRITE);
    }
    return SQLITE_OK;
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size)
{
    return ftruncate(descriptor_of(file), size) == 0 ? SQLITE_OK : failure(SQLITE_IOERR_TRUNCATE);
}

static int size_file(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat status;
    if (fstat(descriptor_of(file), &status) != 0)
        return failure(SQLITE_IOERR_FSTAT);
    *size = status.st_size;
    return SQLITE_OK;
}

/* Nobody else can see the file, so it needs no locks, and its owner closes it. */
static int do_nothing(sqlite3_file *file)
{
    (void)file;
    return SQLITE_OK;
}

static int ignore_level(sqlite3_file *file, int level)
{
    (void)level;
    return do_nothing(file);
}

static int is_reserved(sqlite3_file *file, int *reserved)
{
    *reserved = 0;
    return do_nothing(file);
}

static int control_file(sqlite3_file *file, int operation, void *argument)
{
    (void)file, (void)operation, (void)argument;
    return SQLITE_NOTFOUND;
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *result)
{
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = do_nothing,
        .xRead = read_file,
        .xWrite = write_file,
        .xTruncate = truncate_file,
        .xSync = ignore_level,
        .xFileSize = size_file,
        .xLock = ignore_level,
        .xUnlock = ignore_level,
        .xCheckReservedLock = is_reserved,
        .xFileControl = control_file,
        .xDeviceCharacteristics = do_nothing,
    };
    (void)vfs;
    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return system_vfs->xOpen(system_vfs, name, file, flags, result);
    *(struct descriptor_file *)file =
        (struct descriptor_file){{&methods}, (int)strtol(name, NULL, 10)};
    if (result)
        *result = flags;
    return SQLITE_OK;
}

/* SQLite looks for a journal beside the database. There is none. */
static int access_file(sqlite3_vfs *vfs, const char *name, int flags, int *result)
{
    (void)vfs, (void)name, (void)flags;
    *result = 0;
    return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *vfs, const char *name, int capacity, char *full_name)
{
    (void)vfs;
    sqlite3_snprintf(capacity, full_name, "%s", name);
    return SQLITE_OK;
}

int descriptor_vfs_errno(void)
{
    return last_errno;
}

const char *descriptor_vfs(void)
{
    static sqlite3_vfs vfs;
    if (!system_vfs) {
        system_vfs = sqlite3_vfs_find(NULL);
        must(system_vfs);
        vfs = *system_vfs;
        vfs.zName = "descriptor";
        vfs.szOsFile += (int)sizeof(struct descriptor_file);
        vfs.xOpen = open_file;
        vfs.xAccess = access_file;
        vfs.xFullPathname = keep_name;
        must(sqlite3_vfs_register(&vfs, 0) == SQLITE_OK);
    }
    return vfs.zName;
}
