/* What in an instruction depends on its address. */
#include <sys/auxv.h>
#include <sys/mman.h>

#include "common/arch/aarch64/encodings.h"
#include "common/arch/arch.h"
#include "common/binary/build_id.h"

/* A breakpoint must stay where its debugger put it, and a system call may be restarted or judged by
 * its address. An exclusive store may always fail unless it lies near its load. A literal can be
 * reached from afar only through the general register that it is loaded into. */
static bool is_movable(uint32_t code)
{
    bool is_exclusive = (code & 0x3f800000) == 0x08000000;
    bool always_branches = (code & 0xff00000e) == 0x5400000e;
    if (is_literal_load(code))
        return !field(code, 26, 1) && field(code, 30, 2) != 3 && target_register(code) != 31;
    if (is_indirect_call(code))
        return (code & ~(31u << 5)) == BLR;
    return code >> 16 && code >> 24 != 0xd4 && !is_exclusive && !always_branches &&
           !(is_near_address(code) && target_register(code) == 31);
}

static bool is_direct(uint32_t code)
{
    return is_direct_jump(code) || is_direct_call(code) || is_conditional_branch(code);
}

bool sr_instruction_decode(const struct sr_section *section, uint64_t address,
                           struct sr_instruction *instruction)
{
    uint64_t offset = address - section->address;
    uint32_t code;
    if (offset >= section->size || section->size - offset < sizeof code || address % sizeof code)
        return false;
    memcpy(&code, section->data + offset, sizeof code);
    *instruction =
        (struct sr_instruction){.bytes = section->data + offset,
                                .address = address,
                                .end = address + sizeof code,
                                .target = is_direct(code) ? branch_target(code, address) : 0,
                                .flow = is_any_call(code)                             ? SR_CALLS
                                        : is_direct_jump(code) || never_goes_on(code) ? SR_LEAVES
                                                                                      : SR_GOES_ON,
                                .is_indirect = is_indirect_jump(code) || is_indirect_call(code),
                                .is_padding = code == NOP,
                                .is_landing = is_bti(code) || signs_return_address(code),
                                .is_movable = is_movable(code)};
    return true;
}

bool sr_code_branches_to(const struct sr_section *section, const uint64_t *targets, size_t count)
{
    uint32_t code;
    for (size_t at = 0; count && at + sizeof code <= section->size; at += sizeof code) {
        memcpy(&code, section->data + at, sizeof code);
        for (size_t i = 0; is_direct(code) && i < count; i++)
            if (targets[i] == branch_target(code, section->address + at))
                return true;
    }
    return false;
}

/* As the kernel and the loader decide it. */
int sr_code_rights(struct cursor notes)
{
    struct cursor list = note_among(notes, 8, "GNU", 4, NT_GNU_PROPERTY_TYPE_0);
    while (cursor_left(&list) && (getauxval(AT_HWCAP2) & HWCAP2_BTI)) {
        uint64_t type = cursor_fixed(&list, 4), size = cursor_fixed(&list, 4);
        struct cursor value = cursor_take(&list, (size + 7) & ~UINT64_C(7));
        if (type == GNU_PROPERTY_AARCH64_FEATURE_1_AND &&
            (cursor_fixed(&value, 4) & GNU_PROPERTY_AARCH64_FEATURE_1_BTI))
            return PROT_READ | PROT_EXEC | PROT_BTI;
    }
    return PROT_READ | PROT_EXEC;
}
