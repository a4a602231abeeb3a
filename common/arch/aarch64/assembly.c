/* The code that a patched function jumps to. At a function's entry, x9, x16, x17, d0 and the flags
 * hold nothing, unless it takes floating-point arguments. */
#include "common/arch/aarch64/encodings.h"
#include "common/arch/arch.h"

enum {
    THREAD = 9, /* registers */
    IP0 = 16,
    IP1 = 17,
    NOT_EQUAL = 1, /* conditions */
    LOWER_OR_SAME = 9,
};

#define JUMP 0x14000000u
#define BRANCH_IF 0x54000000u

static void put(struct sr_assembly *assembly, uint32_t code)
{
    assembly->failed |= assembly->moved == assembly->moved_end ||
                        sizeof code > (size_t)(assembly->end - assembly->at);
    if (assembly->failed)
        return;
    *assembly->moved++ = (struct sr_moved){(uint64_t)assembly->at, assembly->origin};
    memcpy(assembly->at, &code, sizeof code);
    assembly->at += sizeof code;
}

static bool fits(int64_t number, unsigned size)
{
    return number >> (size - 1) == number >> 63;
}

static uint32_t with_field(uint32_t code, unsigned lowest, unsigned size, int64_t number)
{
    uint32_t mask = ((1u << size) - 1) << lowest;
    return (code & ~mask) | ((uint32_t)number << lowest & mask);
}

/* In instructions, from the one that is put next. */
static int64_t distance(const struct sr_assembly *assembly, uint64_t target)
{
    return (int64_t)(target - (uint64_t)assembly->at) / (int64_t)INSTRUCTION_SIZE;
}

void sr_assemble_jump(struct sr_assembly *assembly, uint64_t target)
{
    assembly->failed |= !fits(distance(assembly, target), 26);
    put(assembly, with_field(JUMP, 0, 26, distance(assembly, target)));
}

/* Beyond its reach, the opposite branch leads over a jump. */
static void put_branch(struct sr_assembly *assembly, uint32_t code, uint64_t target)
{
    unsigned size = is_bit_test(code) ? 14 : 19;
    if (fits(distance(assembly, target), size)) {
        put(assembly, with_field(code, 5, size, distance(assembly, target)));
        return;
    }
    uint32_t opposite = code ^ (code >> 24 == BRANCH_IF >> 24 ? 1 : 1u << 24);
    put(assembly, with_field(opposite, 5, size, 2));
    sr_assemble_jump(assembly, target);
}

static void put_constant(struct sr_assembly *assembly, unsigned target, uint64_t value)
{
    put(assembly, 0xd2800000 | (uint32_t)(uint16_t)value << 5 | target); /* movz */
    for (uint32_t part = 1; part < 4; part++)
        if ((uint16_t)(value >> 16 * part)) /* movk */
            put(assembly,
                0xf2800000 | part << 21 | (uint32_t)(uint16_t)(value >> 16 * part) << 5 | target);
}

static void put_page(struct sr_assembly *assembly, unsigned target, uint64_t address)
{
    int64_t pages = (int64_t)((address >> 12) - ((uint64_t)assembly->at >> 12));
    assembly->failed |= !fits(pages, 21);
    put(assembly, with_field(with_field(0x90000000 | target, 29, 2, pages), 5, 19, pages >> 2));
}

static void put_address(struct sr_assembly *assembly, unsigned target, uint64_t address)
{
    put_page(assembly, target, address);
    put(assembly, ADD_CONSTANT | (uint32_t)(address & 0xfff) << 10 | target << 5 | target);
}

void sr_assemble_landing(struct sr_assembly *assembly)
{
    put(assembly, BTI_C);
}

/* By way of x16, a jump may land where only calls are expected. */
void sr_assemble_hook_jump(struct sr_assembly *assembly, const void *hook, const void *context)
{
    put_constant(assembly, IP0, (uint64_t)context);
    put(assembly, 0x9e670200); /* fmov d0, x16 */
    put_constant(assembly, IP0, (uint64_t)hook);
    put(assembly, 0xd61f0200); /* br x16 */
}

/* The loads need no order: see sr_heap_passes. */
void sr_assemble_countdown(struct sr_assembly *assembly, const struct sr_countdown *countdown,
                           uint64_t otherwise)
{
    put_constant(assembly, IP0, (uint64_t)countdown->epoch);
    put(assembly, 0xb9400210); /* ldr w16, [x16] */
    put_address(assembly, IP1, (uint64_t)countdown->gate);
    put(assembly, 0xb9400231); /* ldr w17, [x17] */
    put(assembly, 0x2a110210); /* orr w16, w16, w17 */
    put(assembly, READ_THREAD_POINTER | THREAD);
    put_constant(assembly, IP1, (uint32_t)countdown->epoch_offset);
    put(assembly, 0xb871c931); /* ldr w17, [x9, w17, sxtw] */
    put(assembly, 0x6b11021f); /* cmp w16, w17 */
    put_branch(assembly, BRANCH_IF | NOT_EQUAL, otherwise);
    put_branch(assembly, 0xb4000000, otherwise); /* cbz x0 */
    put_constant(assembly, IP1, (uint32_t)countdown->offset);
    put(assembly, 0xf871c930); /* ldr x16, [x9, w17, sxtw] */
    put(assembly, 0xeb000210); /* subs x16, x16, x0 */
    put_branch(assembly, BRANCH_IF | LOWER_OR_SAME, otherwise);
    put(assembly, 0xf831c930); /* str x16, [x9, w17, sxtw] */
}

void sr_assemble_filter(struct sr_assembly *assembly, const void *filter, unsigned shift,
                        uint64_t otherwise)
{
    put(assembly, 0xca404010);                                    /* eor x16, x0, x0, lsr #16 */
    put(assembly, 0xd3400210 | shift << 16 | (shift + 15) << 10); /* ubfx x16, x16, #shift, #16 */
    put_constant(assembly, IP1, (uint64_t)filter);
    put(assembly, 0x38706a30);                   /* ldrb w16, [x17, x16] */
    put_branch(assembly, 0x35000010, otherwise); /* cbnz w16 */
}

/* CHKFEAT does nothing where there is none. */
static bool has_guarded_stack(void)
{
    register uint64_t lacks __asm__("x16") = 1;
    __asm__ volatile("hint #40" : "+r"(lacks));
    return !lacks;
}

/* The callee returns to the function's own code, for which there are unwind tables. Any call may
 * change x16 and x17, as a linker's veneer does. */
static void put_call(struct sr_assembly *assembly, const struct sr_instruction *call, uint32_t code)
{
    assembly->failed |= has_guarded_stack();
    if (!call->target)
        put(assembly, 0xaa0003f0 | base_register(code) << 16); /* mov x16, the callee */
    put_page(assembly, IP1, call->end);
    put(assembly, ADD_CONSTANT | (uint32_t)(call->end & 0xfff) << 10 | IP1 << 5 | SR_LR);
    /* The registers are now as at any function's entry. */
    assembly->origin = call->target ?: assembly->function;
    if (call->target)
        sr_assemble_jump(assembly, call->target);
    else
        put(assembly, 0xd61f0200); /* br x16 */
}

void sr_assemble_moved(struct sr_assembly *assembly, const struct sr_instruction *instruction)
{
    static const uint32_t loads[] = {0xb9400000, 0xf9400000, 0xb9800000}; /* w, x, and signed w */
    uint32_t code;
    memcpy(&code, instruction->bytes, sizeof code);
    unsigned target = target_register(code);
    assembly->origin = instruction->address;
    if (!instruction->is_movable) {
        assembly->failed = true;
    } else if (instruction->flow == SR_CALLS) {
        put_call(assembly, instruction, code);
    } else if (is_direct_jump(code)) {
        sr_assemble_jump(assembly, instruction->target);
    } else if (is_conditional_branch(code)) {
        put_branch(assembly, code, instruction->target);
    } else if (is_page_address(code)) {
        put_page(assembly, target, page_address(code, instruction->address));
    } else if (is_near_address(code) || is_literal_load(code)) {
        put_address(assembly, target, near_address(code, instruction->address));
        if (is_literal_load(code))
            put(assembly, loads[field(code, 30, 2)] | target << 5 | target);
    } else {
        put(assembly, code);
    }
}

void sr_assemble_undoing(struct sr_assembly *assembly, const struct sr_prologue *prologue)
{
    for (size_t i = prologue->count; i--;) {
        uint32_t code;
        memcpy(&code, prologue->undoings[i].bytes, sizeof code);
        assembly->origin = prologue->undoings[i].origin;
        put(assembly, code);
    }
    assembly->origin = assembly->function;
}

void sr_code_jump(uint8_t bytes[SR_JUMP_SIZE], uint64_t address, uint64_t target)
{
    uint32_t code = with_field(JUMP, 0, 26, (int64_t)(target - address) >> 2);
    memcpy(bytes, &code, sizeof code);
}

/* Every jump is long, so there are no islands. */
void sr_code_short_jump(uint8_t bytes[SR_SHORT_JUMP_SIZE], uint64_t address, uint64_t target)
{
    sr_code_jump(bytes, address, target);
}
