/* The processors whose profiles can be read, on any of them. A `machine` is ELF's number for one,
 * or EM_NONE where that is not known. */
#ifndef STACKREEL_COMMON_ARCH_MACHINES_H
#define STACKREEL_COMMON_ARCH_MACHINES_H

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define KNOWN_MACHINES "x86_64 and aarch64"

/* As `uname -m` has it; NULL for any other. */
static inline const char *machine_name(unsigned machine)
{
    return machine == EM_X86_64 ? "x86_64" : machine == EM_AARCH64 ? "aarch64" : NULL;
}

static inline uint16_t machine_named(const char *name)
{
    return !strcmp(name, "x86_64") ? EM_X86_64 : !strcmp(name, "aarch64") ? EM_AARCH64 : EM_NONE;
}

enum {
    SMALLEST_PAGE = 4096
};

/* A profile does not say which size of page its kernel had. */
#define FOR_EACH_PAGE_SIZE(size, machine)                                                          \
    for (uint64_t size = SMALLEST_PAGE;                                                            \
         (size) <= ((machine) == EM_AARCH64 ? 65536 : SMALLEST_PAGE); (size) *= 4)

#define LARGEST_USER_ADDRESS ((UINT64_C(1) << 55) - 1)

/* The bits in which AArch64 signs a return address: those below bit 55 that its kernel does not use
 * for addresses. How many it uses is not known, but no address needs more than the highest. */
static inline uint64_t signature_mask_above(uint64_t highest_address)
{
    return ~(UINT64_MAX >> __builtin_clzll(highest_address | 1)) & LARGEST_USER_ADDRESS;
}

/* For a profile that does not name its processor: what its mappings give away. It starts zeroed. */
struct machine_clues {
    bool of_x86_64, of_aarch64;
};

/* Only the folders of libraries count, since a cross compiler has its target in its name. */
static inline void machine_clues_add(struct machine_clues *clues, const char *path, uint64_t start)
{
    clues->of_x86_64 |= strstr(path, "/lib/x86_64-linux-") || strstr(path, "/ld-linux-x86-64.so") ||
                        strstr(path, "/ld-musl-x86_64.so") || !strcmp(path, "[vsyscall]");
    clues->of_aarch64 |=
        strstr(path, "/lib/aarch64-linux-") || strstr(path, "/ld-linux-aarch64.so") ||
        strstr(path, "/ld-musl-aarch64.so") || start >> 47 == 1; /* x86-64's programs lie below */
}

/* An emulator has files of both. */
static inline uint16_t machine_by_clues(struct machine_clues clues)
{
    return clues.of_x86_64 == clues.of_aarch64 ? EM_NONE : clues.of_x86_64 ? EM_X86_64 : EM_AARCH64;
}

#endif
