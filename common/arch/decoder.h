/* The little that is read of a binary's machine code. A binary may be for another processor than
 * the one that reads it, so every processor's decoder.c is part of every build. */
#ifndef STACKREEL_COMMON_ARCH_DECODER_H
#define STACKREEL_COMMON_ARCH_DECODER_H

#include "common/arch/machines.h"
#include "common/cursor.h"

struct jump {
    uint64_t end;    /* the address after the instruction */
    uint64_t target; /* where it goes, or the slot that holds that address */
    bool through_slot;
    bool is_conditional;
    bool is_veneer; /* it is several instructions, which a linker wrote to reach far */
};

/* analyzer/symbols/machine_code.h describes these. Those that look back from an address get the
 * code that ends there: `look_back` bytes, unless the segment has fewer. */
struct code_decoder {
    unsigned alignment; /* of instructions */
    unsigned look_back;
    unsigned stub_size;   /* of a PLT's entries; 0 if that varies */
    unsigned veneer_size; /* of the longest, without its data; 0 if linkers need none */
    bool (*jump)(struct cursor code, uint64_t address, struct jump *jump);
    bool (*only_jump)(struct cursor code, uint64_t address, uint64_t *target);
    bool (*branch_before)(struct cursor code, uint64_t end, bool is_call, struct jump *branch);
    bool (*address_used)(struct cursor code, uint64_t address, bool is_fixed, uint64_t *used);
    bool (*may_follow_call)(struct cursor code);
    bool (*is_signal_trampoline)(struct cursor code);
};

extern const struct code_decoder x86_64_decoder, aarch64_decoder;

/* NULL if there is none. */
static inline const struct code_decoder *decoder_for(unsigned machine)
{
    return machine == EM_X86_64 ? &x86_64_decoder : machine == EM_AARCH64 ? &aarch64_decoder : NULL;
}

#endif
