/* The little that the analyzer reads of machine code. A binary may be for another processor than
 * the one that reads it, so every processor's decoder.c is part of every build. */
#ifndef STACKREEL_COMMON_ARCH_DECODER_H
#define STACKREEL_COMMON_ARCH_DECODER_H

#include "common/cursor.h"

struct jump {
    uint64_t end;    /* the address after the instruction */
    uint64_t target; /* where it goes, or the slot that holds that address */
    bool through_slot;
    bool is_conditional;
};

/* analyzer/symbols/machine_code.h describes these. Those that look back from an address get code
 * that starts `branch_size` or `call_size` bytes before it. */
struct code_decoder {
    unsigned machine; /* ELF's e_machine */
    unsigned branch_size, call_size;
    bool (*jump)(struct cursor code, uint64_t address, struct jump *jump);
    bool (*only_jump)(struct cursor code, uint64_t address, uint64_t *target);
    bool (*branch_before)(struct cursor code, uint64_t end, bool is_call, struct jump *branch);
    bool (*address_used)(struct cursor code, uint64_t address, bool is_fixed, uint64_t *used);
    bool (*may_follow_call)(struct cursor code);
    bool (*is_signal_trampoline)(struct cursor code);
};

extern const struct code_decoder x86_64_decoder;

#endif
