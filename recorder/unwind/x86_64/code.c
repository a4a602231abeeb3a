/* Recognizes short, fixed pieces of code. exit_path.c follows longer ones. */
#include "recorder/unwind/x86_64/code.h"

#include <string.h>

enum {
    CALL_DIRECT = 0xe8,
    CALL_DIRECT_SIZE = 5,
    LONGEST_PATTERN = 16
};

static bool matches(const struct sr_memory *memory, uint64_t address, const uint8_t *pattern,
                    size_t size)
{
    uint8_t code[LONGEST_PATTERN];
    return sr_read(memory, address, code, size) && memcmp(code, pattern, size) == 0;
}

uint64_t sr_code_call_target(const struct sr_memory *memory, uint64_t pc)
{
    uint8_t code[CALL_DIRECT_SIZE];
    int32_t distance;
    if (!sr_read(memory, pc - sizeof code, code, sizeof code) || code[0] != CALL_DIRECT)
        return 0;
    memcpy(&distance, code + 1, sizeof distance);
    return pc + (uint64_t)distance;
}

uint64_t sr_code_find_reference(const struct sr_section *code, uint64_t from, uint64_t target)
{
    int32_t distance;
    for (size_t at = from - code->address + 1; at + sizeof distance <= code->size; at++) {
        memcpy(&distance, code->data + at, sizeof distance);
        uint64_t end = code->address + at + sizeof distance;
        if (end + (uint64_t)distance == target)
            return end;
    }
    return 0;
}

uint64_t sr_code_find_call(const struct sr_section *code, uint64_t from, uint64_t target)
{
    while ((from = sr_code_find_reference(code, from, target)))
        if (code->data[from - code->address - CALL_DIRECT_SIZE] == CALL_DIRECT)
            return from;
    return 0;
}

static bool is_indirect_call(const uint8_t *code, size_t size)
{
    unsigned mode = code[1] >> 6, base = code[1] & 7;
    if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
        return false;
    if (mode == 3)
        return size == 2;
    bool has_index = base == 4;
    if (has_index && size > 2)
        base = code[2] & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
    return size == 2 + (size_t)has_index + displacement;
}

bool sr_code_follows_call(const struct sr_memory *memory, uint64_t pc)
{
    uint8_t code[7];
    for (size_t size = 2; size <= sizeof code; size++) {
        if (!sr_read(memory, pc - size, code, size))
            return false;
        if ((size == CALL_DIRECT_SIZE && code[0] == CALL_DIRECT) || is_indirect_call(code, size))
            return true;
    }
    return false;
}

static void signal_return_row(struct sr_row *row)
{
    sr_row_init(row, SR_SP, (int32_t)offsetof(ucontext_t, uc_mcontext.gregs));
    for (unsigned number = 0; number < SR_REGISTER_COUNT; number++)
        row->saved[number] = (struct sr_location){SR_AT_OFFSET, 8 * sr_context_slot(number)};
    row->interrupts = true;
}

bool sr_code_trampoline_row(const struct sr_memory *memory, uint64_t pc, struct sr_row *row)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t signal_return[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    /* mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
    static const uint8_t context_end[] = {0x48, 0x89, 0xdc, 0x48, 0x8b,
                                          0x3c, 0x24, 0x48, 0x85, 0xff};
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};

    if (matches(memory, pc, endbr64, sizeof endbr64))
        pc += sizeof endbr64;
    /* Time in the kernel is sampled after the system call, although that never returns. */
    if (matches(memory, pc, signal_return, sizeof signal_return) ||
        matches(memory, pc - 7, signal_return, sizeof signal_return) ||
        matches(memory, pc - 9, signal_return, sizeof signal_return)) {
        signal_return_row(row);
    } else if (matches(memory, pc, context_end, sizeof context_end)) {
        sr_row_init(row, SR_SP, 8);
        row->saved[SR_PC].where = SR_UNDEFINED;
    } else {
        return false;
    }
    row->is_trampoline = true;
    return true;
}

bool sr_code_starts_thread(const struct sr_memory *memory, const struct sr_registers *registers)
{
    /* syscall; test %rax, %rax; jl; and then jz */
    static const uint8_t after_clone[] = {0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c};
    static const uint8_t instruction_offsets[] = {2, 5, 7};
    if (!sr_register_is_known(registers, SR_AX) || registers->value[SR_AX] != 0)
        return false;
    for (size_t i = 0; i < sizeof instruction_offsets; i++)
        if (matches(memory, registers->value[SR_PC] - instruction_offsets[i], after_clone,
                    sizeof after_clone))
            return true;
    return false;
}

void sr_code_frame_pointer_row(struct sr_row *row)
{
    sr_row_init(row, SR_BP, 16);
    row->saved[SR_BP] = (struct sr_location){SR_AT_OFFSET, -16};
}
