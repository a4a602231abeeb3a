/* The registers of a perf sample. */
#ifndef STACKREEL_COMMON_ARCH_X86_64_PERF_REGISTERS_H
#define STACKREEL_COMMON_ARCH_X86_64_PERF_REGISTERS_H

#include <elf.h>

#include "common/arch/x86_64/registers.h"
#include "common/cursor.h"

enum {
    SAMPLED_REGISTERS = 0xff01ff, /* ax to ip, and r8 to r15 */
    SAMPLED_MACHINE = EM_X86_64,
};

static inline void read_sampled_registers(struct cursor *cursor, struct sr_registers *registers)
{
    static const uint8_t dwarf_numbers[SR_REGISTER_COUNT] = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                             8, 9, 10, 11, 12, 13, 14, 15};
    for (unsigned i = 0; i < SR_REGISTER_COUNT; i++)
        registers->value[dwarf_numbers[i]] = cursor_fixed(cursor, 8);
    registers->known = SR_ALL_REGISTERS;
}

#endif
