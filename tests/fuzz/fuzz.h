/* What fuzz targets share. */
#ifndef STACKREEL_TESTS_FUZZ_FUZZ_H
#define STACKREEL_TESTS_FUZZ_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define fuzz_check(condition)                                                                      \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* The path of a file in memory that holds these bytes until the next call. */
static inline const char *fuzz_file(const void *data, size_t size)
{
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0) {
        descriptor = memfd_create("fuzz", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    fuzz_check(ftruncate(descriptor, (off_t)size) == 0);
    fuzz_check(pwrite(descriptor, data, size, 0) == (ssize_t)size);
    return path;
}

#endif
