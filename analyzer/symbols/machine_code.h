/* Reads a file's code with the decoder for its processor. Without one, these find nothing. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_MACHINE_CODE_H
#define STACKREEL_ANALYZER_SYMBOLS_MACHINE_CODE_H

#include "common/arch/decoder.h"
#include "common/binary/elf_file.h"

/* Whether the bytes at `address`, which are the cursor's, read as a jump that can leave a function.
 * A landing pad before it is stepped over. */
bool decode_jump(const struct elf_file *file, struct cursor code, uint64_t address,
                 struct jump *jump);

/* Whether the `size` bytes at `address` are one jump, and nothing else but a landing pad. */
bool decode_only_jump(const struct elf_file *file, uint64_t address, uint64_t size,
                      uint64_t *target);

/* Whether the bytes before `end` read as a call (or else a jump) with a fixed target or slot. */
bool decode_branch_before(const struct elf_file *file, uint64_t end, bool is_call,
                          struct jump *branch);

/* Whether the bytes at `address`, which are the cursor's, read as an instruction that calls, jumps
 * to or takes a fixed address. */
bool decode_address_used(const struct elf_file *file, struct cursor code, uint64_t address,
                         uint64_t *used);

/* False only if the code shows that `address` is no return address. */
bool may_follow_call(const struct elf_file *file, uint64_t address);

/* Whether a signal handler returns to here. A stripped C library does not name the place. */
bool is_signal_trampoline(const struct elf_file *file, uint64_t address);

#endif
