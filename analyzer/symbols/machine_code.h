/* Reads a file's code with the decoder for its processor. Without one, these find nothing. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_MACHINE_CODE_H
#define STACKREEL_ANALYZER_SYMBOLS_MACHINE_CODE_H

#include "common/arch/decoder.h"
#include "common/binary/elf_file.h"

unsigned instruction_alignment(const struct elf_file *file);

/* Of the entries of a PLT; 0 if only their code tells. */
unsigned stub_size(const struct elf_file *file);

/* Whether the bytes at `address`, which are the cursor's, read as a jump that can leave a function.
 * A landing pad before it is stepped over. A PLT entry or a veneer is one jump. */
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

/* gold gives its veneers no symbols, nor has a stripped file any. */
bool is_in_veneer(const struct elf_file *file, uint64_t address);

/* Around a processor's erratum, a linker moves an instruction into a stub that jumps back. If the
 * code at `address` reads as such a stub, this is where the instruction came from; else 0. */
uint64_t erratum_stub_origin(const struct elf_file *file, uint64_t address);

#endif
