/* Recognizes short, fixed pieces of code. exit_path.c follows longer ones. */
#include "common/arch/aarch64/code_reader.h"

#define MOV_X8(number) (0xd2800008u | (number) << 5)
#define CMP_X0_0 0xf100001fu
#define MOV_X0_X19 0xaa1303e0u

enum {
    CALL_NUMBER = 8, /* the register */
    RT_SIGRETURN = 139,
    CLONE = 220,
    CLONE3 = 435,
    SIGINFO_SIZE = 128,
    LONGEST_PROLOGUE = 48, /* instructions */
};

bool sr_code_follows_call(const struct sr_memory *memory, uint64_t pc)
{
    return is_any_call(instruction_at(memory, pc - INSTRUCTION_SIZE));
}

uint64_t sr_code_call_target(const struct sr_memory *memory, uint64_t pc)
{
    uint32_t call = instruction_at(memory, pc - INSTRUCTION_SIZE);
    return is_direct_call(call) ? branch_target(call, pc - INSTRUCTION_SIZE) : 0;
}

/* For ADRP and then LDR at `address`: where the word lies that they load. */
static uint64_t loaded_slot(const struct sr_memory *memory, uint64_t address)
{
    uint32_t page = instruction_at(memory, address);
    uint32_t load = instruction_at(memory, address + INSTRUCTION_SIZE);
    struct transfer transfer;
    if (!is_page_address(page) || !decode_transfer(load, &transfer) || !transfer.loads ||
        transfer.count != 1 || base_register(load) != target_register(page))
        return 0;
    return page_address(page, address) + (uint64_t)transfer.offset;
}

uint64_t sr_code_call_slot(const struct sr_memory *memory, uint64_t pc)
{
    uint64_t stub = sr_code_call_target(memory, pc);
    if (stub) {
        stub += instruction_at(memory, stub) == BTI_C ? INSTRUCTION_SIZE : 0;
        bool is_plt = target_register(instruction_at(memory, stub)) == 16;
        return is_plt ? loaded_slot(memory, stub) : 0;
    }
    uint32_t call = instruction_at(memory, pc - INSTRUCTION_SIZE);
    uint32_t load = instruction_at(memory, pc - 2 * INSTRUCTION_SIZE);
    return is_indirect_call(call) && base_register(call) == target_register(load)
               ? loaded_slot(memory, pc - 3 * INSTRUCTION_SIZE)
               : 0;
}

/* 0 past the end. */
static uint32_t instruction_in(const struct sr_section *code, uint64_t address)
{
    uint32_t instruction = 0;
    if (address - code->address < code->size - code->size % INSTRUCTION_SIZE)
        memcpy(&instruction, code->data + (address - code->address), sizeof instruction);
    return instruction;
}

uint64_t sr_code_find_call(const struct sr_section *code, uint64_t from, uint64_t target)
{
    for (uint64_t at = from; at - code->address < code->size; at += INSTRUCTION_SIZE) {
        uint32_t call = instruction_in(code, at);
        if (is_direct_call(call) && branch_target(call, at) == target)
            return at + INSTRUCTION_SIZE;
    }
    return 0;
}

uint64_t sr_code_find_reference(const struct sr_section *code, uint64_t from, uint64_t target)
{
    for (uint64_t at = from; at - code->address < code->size; at += INSTRUCTION_SIZE) {
        uint32_t page = instruction_in(code, at), add = instruction_in(code, at + INSTRUCTION_SIZE);
        if (is_page_address(page) && adds_constant(add) &&
            base_register(add) == target_register(page) &&
            page_address(page, at) + (uint64_t)added_constant(add) == target)
            return at + 2 * INSTRUCTION_SIZE;
    }
    return 0;
}

/* The handler has returned, so the stack pointer is at the signal's siginfo_t, and the context
 * follows. What SVE and SME add to the frame lies after the general registers. */
void sr_code_signal_return_row(struct sr_row *row)
{
    *row = (struct sr_row){.cfa = {SR_IN_REGISTER, SR_SP}, .interrupts = true};
    for (unsigned number = 0; number < SR_REGISTER_COUNT; number++)
        row->saved[number] =
            (struct sr_location){SR_AT_OFFSET, (int32_t)(SIGINFO_SIZE + sr_context_offset(number))};
}

static bool returns_from_signal(const struct sr_memory *memory, uint64_t address)
{
    return instruction_at(memory, address) == MOV_X8(RT_SIGRETURN) &&
           instruction_at(memory, address + INSTRUCTION_SIZE) == SVC;
}

/* glibc's __startcontext goes on to the context in x19, if there is one. */
static bool ends_context(const struct sr_memory *memory, uint64_t address)
{
    uint32_t test = instruction_at(memory, address + INSTRUCTION_SIZE);
    return instruction_at(memory, address) == MOV_X0_X19 && (test & 0xff00001f) == 0xb5000000 &&
           is_direct_jump(instruction_at(memory, address + 2 * INSTRUCTION_SIZE)) &&
           !sr_code_follows_call(memory, address);
}

bool sr_code_trampoline_row(const struct sr_memory *memory, uint64_t pc, struct sr_row *row)
{
    /* Time in the kernel is sampled after the system call, although that never returns. */
    if (returns_from_signal(memory, pc) || returns_from_signal(memory, pc - INSTRUCTION_SIZE) ||
        returns_from_signal(memory, pc - 2 * INSTRUCTION_SIZE)) {
        sr_code_signal_return_row(row);
    } else if (ends_context(memory, pc)) {
        init_leaf_row(row);
        row->saved[SR_PC].where = SR_UNDEFINED;
    } else {
        return false;
    }
    row->is_trampoline = true;
    return true;
}

/* svc; cmp x0, #0; b.eq. The PC may be at either of the last two. */
bool sr_code_starts_thread(const struct sr_memory *memory, const struct sr_registers *registers)
{
    const uint64_t *value = registers->value;
    if (!sr_register_is_known(registers, 0) || !sr_register_is_known(registers, CALL_NUMBER) ||
        value[0] != 0 || (value[CALL_NUMBER] != CLONE && value[CALL_NUMBER] != CLONE3))
        return false;
    uint64_t test = value[SR_PC];
    test -= instruction_at(memory, test) == CMP_X0_0 ? 0 : INSTRUCTION_SIZE;
    return instruction_at(memory, test) == CMP_X0_0 &&
           instruction_at(memory, test - INSTRUCTION_SIZE) == SVC;
}

/* The record may lie anywhere in the frame, so the CFA is at least this. */
void sr_code_frame_pointer_row(struct sr_row *row)
{
    init_leaf_row(row);
    row->cfa.value = SR_FP;
    row->cfa_offset = 16;
    row->saved[SR_FP] = (struct sr_location){SR_AT_OFFSET, -16};
    row->saved[SR_PC] = (struct sr_location){SR_AT_OFFSET, -8};
}

/* The frame pointer is set to some way above the stack pointer, which may then go further down. */
uint64_t sr_code_variables_size(const struct sr_memory *memory, uint64_t start, uint64_t pc)
{
    int64_t size = -1;
    for (uint64_t at = start; at < pc && at - start < LONGEST_PROLOGUE * INSTRUCTION_SIZE;
         at += INSTRUCTION_SIZE) {
        uint32_t code = instruction_at(memory, at);
        if (size >= 0 && ends_block(code))
            break;
        if (!adds_constant(code) || base_register(code) != SR_SP)
            continue;
        if (target_register(code) == SR_FP)
            size = added_constant(code);
        else if (target_register(code) == SR_SP && size >= 0)
            size -= added_constant(code);
    }
    return size < 0 ? 0 : (uint64_t)size;
}

bool sr_code_resizes_frame(const struct sr_section *code)
{
    for (size_t at = 0; at < code->size; at += INSTRUCTION_SIZE) {
        uint32_t instruction = instruction_in(code, code->address + at);
        unsigned source = base_register(instruction);
        if (computes_stack_pointer(instruction) ||
            (adds_constant(instruction) && target_register(instruction) == SR_SP &&
             source != SR_SP && source != SR_FP))
            return true;
    }
    return false;
}

/* A function with a frame keeps its return address at the stack pointer. */
void sr_code_go_row(int32_t frame_size, struct sr_row *row)
{
    init_leaf_row(row);
    row->cfa_offset = frame_size;
    if (frame_size > 0)
        row->saved[SR_PC] = (struct sr_location){SR_AT_OFFSET, -frame_size};
}
