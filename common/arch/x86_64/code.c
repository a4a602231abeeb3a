/* Recognizes short, fixed pieces of code. exit_path.c follows longer ones. */
#include "common/arch/unwinding.h"
#include "common/arch/x86_64/opcodes.h"

enum {
    RAX = 0, /* its DWARF number */
    LONGEST_PATTERN = 16
};

static bool matches(const struct sr_memory *memory, uint64_t address, const char *pattern,
                    size_t size)
{
    uint8_t code[LONGEST_PATTERN];
    return sr_read(memory, address, code, size) && memcmp(code, pattern, size) == 0;
}

#define MATCHES(memory, address, literal) matches(memory, address, literal, sizeof(literal) - 1)

uint64_t sr_code_call_target(const struct sr_memory *memory, uint64_t pc)
{
    uint8_t code[CALL_DIRECT_SIZE];
    int32_t distance;
    if (!sr_read(memory, pc - sizeof code, code, sizeof code) || code[0] != CALL_DIRECT)
        return 0;
    memcpy(&distance, code + 1, sizeof distance);
    return pc + (uint64_t)distance;
}

/* For the instruction at `address`, if it is `opcode` with an operand that is relative to the PC.
 */
static uint64_t relative_operand(const struct sr_memory *memory, uint64_t address,
                                 const char *opcode)
{
    int32_t distance;
    if (!matches(memory, address, opcode, 2) ||
        !sr_read(memory, address + 2, &distance, sizeof distance))
        return 0;
    return address + 2 + sizeof distance + (uint64_t)distance;
}

uint64_t sr_code_call_slot(const struct sr_memory *memory, uint64_t pc)
{
    uint64_t stub = sr_code_call_target(memory, pc);
    if (!stub)
        return relative_operand(memory, pc - 6, "\xff\x15"); /* call *slot(%rip) */
    stub += MATCHES(memory, stub, ENDBR64) ? strlen(ENDBR64) : 0;
    stub += MATCHES(memory, stub, "\xf2");             /* bnd */
    return relative_operand(memory, stub, "\xff\x25"); /* jmp *slot(%rip) */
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
    uint8_t code[LONGEST_CALL];
    for (size_t size = 2; size <= sizeof code; size++) {
        if (!sr_read(memory, pc - size, code, size))
            return false;
        if ((size == CALL_DIRECT_SIZE && code[0] == CALL_DIRECT) || is_indirect_call(code, size))
            return true;
    }
    return false;
}

/* The row of a function whose return address lies just below `base` plus `offset`. */
static void init_row(struct sr_row *row, int32_t base, int32_t offset)
{
    *row = (struct sr_row){.cfa = {SR_IN_REGISTER, base}, .cfa_offset = offset};
    row->saved[SR_PC] = (struct sr_location){SR_AT_OFFSET, -8};
}

/* The handler has returned, so the stack pointer is at the signal's context. */
static void signal_return_row(struct sr_row *row)
{
    *row = (struct sr_row){.cfa = {SR_IN_REGISTER, SR_SP}, .interrupts = true};
    for (unsigned number = 0; number < SR_REGISTER_COUNT; number++)
        row->saved[number] = (struct sr_location){SR_AT_OFFSET, (int32_t)sr_context_offset(number)};
}

bool sr_code_trampoline_row(const struct sr_memory *memory, uint64_t pc, struct sr_row *row)
{
    /* mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
    static const char context_end[] = "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff";
    if (MATCHES(memory, pc, ENDBR64))
        pc += strlen(ENDBR64);
    /* Time in the kernel is sampled after the system call, although that never returns. */
    if (MATCHES(memory, pc, SIGNAL_RETURN) || MATCHES(memory, pc - 7, SIGNAL_RETURN) ||
        MATCHES(memory, pc - 9, SIGNAL_RETURN)) {
        signal_return_row(row);
    } else if (MATCHES(memory, pc, context_end)) {
        init_row(row, SR_SP, 8);
        row->saved[SR_PC].where = SR_UNDEFINED;
    } else {
        return false;
    }
    row->is_trampoline = true;
    return true;
}

bool sr_code_starts_thread(const struct sr_memory *memory, const struct sr_registers *registers)
{
    /* syscall; test %rax, %rax; jl; and then jz. The PC may follow any of the first three. */
    static const char after_clone[] = "\x0f\x05\x48\x85\xc0\x7c";
    uint64_t pc = registers->value[SR_PC];
    return sr_register_is_known(registers, RAX) && registers->value[RAX] == 0 &&
           (MATCHES(memory, pc - 2, after_clone) || MATCHES(memory, pc - 5, after_clone) ||
            MATCHES(memory, pc - 7, after_clone));
}

void sr_code_frame_pointer_row(struct sr_row *row)
{
    init_row(row, SR_FP, 16);
    row->saved[SR_FP] = (struct sr_location){SR_AT_OFFSET, -16};
}

/* The size of an instruction that lowers the stack pointer by a constant, or 0. */
static size_t read_reservation(const uint8_t *code, uint64_t *reserved)
{
    int32_t amount;
    memcpy(&amount, code + 3, sizeof amount);
    if (memcmp(code, "\x48\x81\xec", 3) == 0 && amount > 0) { /* sub $amount, %rsp */
        *reserved += (uint64_t)amount;
        return 7;
    }
    bool is_short = memcmp(code, "\x48\x83\xec", 3) == 0 && code[3] < 0x80;
    if (!is_short && memcmp(code, "\x48\x83\xc4\x80", 4) != 0) /* add $-128, %rsp */
        return 0;
    *reserved += code[3];
    return 4;
}

uint64_t sr_code_variables_size(const struct sr_memory *memory, uint64_t start, uint64_t pc)
{
    static const char probe[] = "\x48\x83\x0c\x24\x00"; /* orq $0, (%rsp), after each page */
    uint8_t code[128];
    uint64_t reserved = 0;
    if (!sr_read(memory, start, code, sizeof code))
        return 0;
    for (size_t at = 0; at + 2 * (size_t)LONGEST_PATTERN < sizeof code && at < pc - start;) {
        size_t size = read_reservation(code + at, &reserved);
        if (size && memcmp(code + at + size, probe, sizeof probe - 1) != 0)
            break;
        at += size ?: 1;
    }
    return reserved;
}

bool sr_code_resizes_frame(const struct sr_section *code)
{
    for (const uint8_t *at = code->data; at + 3 <= code->data + code->size; at++) {
        bool sets_sp = (at[0] & ~4) == 0x48 && (at[2] & 0xc7) == 0xc4;
        bool subtracts = at[1] == 0x29, moves = at[1] == 0x89 && at[2] != 0xec; /* not from %rbp */
        bool aligns = (at[1] & ~2) == 0x81 && at[2] == 0xe4;
        if (sets_sp && (subtracts || moves || aligns))
            return true;
    }
    return false;
}

void sr_code_go_row(int32_t frame_size, struct sr_row *row)
{
    init_row(row, SR_SP, frame_size + 8);
}
