/* An address seldom fits one instruction, so most of what is sought here is a short sequence:
 *
 *     a PLT entry   [bti c]  adrp x16; ldr x17, [x16, #]; add x16, x16, #; [autia1716]  br x17
 *     veneers       [bti c]  adrp x16; add x16, x16, #; br x16
 *                            ldr x16, DATA; [adr x17, .; add x16, x16, x17;]  br x16
 *                            movz x16, #; movk x16, # three times; br x16
 *     -fno-plt      adrp xA; ldr xB, [xA, #]; [mov x16, xB;]  blr or br, among other instructions
 *
 * So the registers are followed through the instructions that such sequences have. */
#include "common/arch/decoder.h"

#include "common/arch/aarch64/encodings.h"

enum {
    LONGEST_SEQUENCE = 6,   /* instructions */
    LONGEST_SCHEDULED = 12, /* where a compiler has put others between */
    FARTHEST_ADD = 64,
    IP0 = 16, /* the two registers that a linker may use */
    IP1 = 17,
};

#define WORD INSTRUCTION_SIZE
#define HAS_BITS(word, mask, bits) (((word) & (mask)) == (bits))
#define IS_HINT(word) HAS_BITS(word, 0xfffff01f, 0xd503201f) /* NOP, BTI, AUTIA1716 and others */

/* Past the end it is 0, which is no instruction. */
static uint32_t word_at(struct cursor code, size_t index)
{
    return (uint32_t)cursor_fixed_at(code, index * WORD, WORD);
}

static bool decode_direct(uint32_t word, uint64_t address, bool is_call, struct jump *jump)
{
    *jump = (struct jump){address + WORD, branch_target(word, address),
                          .is_conditional = is_conditional_branch(word)};
    return is_call ? is_direct_call(word) : is_direct_jump(word) || jump->is_conditional;
}

/* Of ADR or ADRP. */
static uint64_t relative_address(uint32_t word, uint64_t address)
{
    return is_page_address(word)
               ? page_address(word, address)
               : address + ((uint64_t)signed_field(word, 5, 19) << 2 | field(word, 29, 2));
}

struct value {
    enum {
        UNKNOWN,
        CONSTANT,
        LOADED, /* from the slot at `number` */
    } kind;
    uint64_t number;
};

/* False if it is none of those that make or load an address. `code` begins with it. */
static bool evaluate(struct value *registers, struct cursor code, uint64_t address)
{
    uint32_t word = word_at(code, 0);
    struct value *result = &registers[target_register(word)];
    struct value first = registers[base_register(word)], second = registers[field(word, 16, 5)];
    if (is_near_address(word) || is_page_address(word)) {
        *result = (struct value){CONSTANT, relative_address(word, address)};
    } else if (adds_constant(word) && first.kind == CONSTANT) {
        *result = (struct value){CONSTANT, first.number + (uint64_t)added_constant(word)};
    } else if (HAS_BITS(word, 0xffc00000, 0xf9400000) && first.kind == CONSTANT) { /* LDR */
        *result = (struct value){LOADED, first.number + 8 * (uint64_t)field(word, 10, 12)};
    } else if (HAS_BITS(word, 0xff800000, 0x58000000)) { /* LDR of data that follows */
        struct cursor data = cursor_from(code, (size_t)field(word, 5, 19) * WORD);
        uint64_t number = cursor_fixed(&data, 8);
        *result = (struct value){data.failed ? UNKNOWN : CONSTANT, number};
    } else if (HAS_BITS(word, 0xffe0fc00, 0x8b000000) && first.kind == CONSTANT &&
               second.kind == CONSTANT) { /* ADD */
        *result = (struct value){CONSTANT, first.number + second.number};
    } else if (HAS_BITS(word, 0xffe0ffe0, 0xaa0003e0)) { /* MOV */
        *result = second;
    } else if (HAS_BITS(word, 0xdf800000, 0xd2800000)) { /* MOVZ and MOVK */
        unsigned shift = 16 * field(word, 21, 2);
        struct value kept = field(word, 29, 1) ? *result : (struct value){CONSTANT, 0};
        *result = (struct value){kept.kind == CONSTANT ? CONSTANT : UNKNOWN,
                                 (kept.number & ~(UINT64_C(0xffff) << shift)) |
                                     (uint64_t)field(word, 5, 16) << shift};
    } else {
        return false;
    }
    registers[31].kind = UNKNOWN; /* the stack pointer, or zero */
    return true;
}

static bool decode_sequence(struct cursor code, uint64_t address, struct jump *jump)
{
    struct value registers[32] = {0};
    for (size_t i = 0; i < LONGEST_SEQUENCE; i++, address += WORD) {
        uint32_t word = word_at(code, i);
        if (is_indirect_jump(word)) {
            unsigned number = base_register(word);
            struct value to = registers[number];
            *jump = (struct jump){address + WORD, to.number, .through_slot = to.kind == LOADED,
                                  .is_veneer = to.kind == CONSTANT};
            return jump->through_slot || (jump->is_veneer && (number == IP0 || number == IP1));
        }
        if (!(i && IS_HINT(word)) && !evaluate(registers, cursor_from(code, i * WORD), address))
            return false;
        if (!i && !is_page_address(word) && target_register(word) != IP0)
            return false;
    }
    return false;
}

static bool decode_jump(struct cursor code, uint64_t address, struct jump *jump)
{
    if (is_bti(word_at(code, 0))) {
        code = cursor_from(code, WORD);
        address += WORD;
    }
    return address % WORD == 0 && (decode_direct(word_at(code, 0), address, false, jump) ||
                                   decode_sequence(code, address, jump));
}

static bool decode_only_jump(struct cursor code, uint64_t address, uint64_t *target)
{
    struct jump jump;
    if (!decode_jump(code, address, &jump))
        return false;
    *target = jump.target;
    return !jump.is_conditional && !jump.through_slot && !jump.is_veneer &&
           jump.end == address + cursor_left(&code);
}

/* Whatever else it is, an instruction writes at most the registers of three fields. */
static void forget_results(struct value *registers, uint32_t word)
{
    bool is_load_or_store = HAS_BITS(word, 0x0a000000, 0x08000000);
    registers[target_register(word)].kind = UNKNOWN;
    if (is_load_or_store && !HAS_BITS(word, 0x3b000000, 0x39000000)) { /* but the plain ones */
        registers[base_register(word)].kind = UNKNOWN;
        registers[field(word, 10, 5)].kind = UNKNOWN;
    }
}

/* The slot from which the last instruction's register was loaded. A branch into the sequence would
 * bring another value, as where a pointer has a default. */
static bool find_slot(struct cursor code, uint64_t address, uint64_t *slot)
{
    struct value registers[32] = {0};
    size_t last = cursor_left(&code) / WORD - 1;
    uint32_t joined = 0; /* a bit for each instruction that one of these branches to */
    for (size_t i = 0;; i++) {
        uint32_t word = word_at(code, i);
        struct jump jump;
        if (decode_direct(word, i * WORD, false, &jump) && jump.target <= last * WORD)
            joined |= 1u << jump.target / WORD;
        if ((joined >> i & 1) || (i < last && ends_block(word)))
            memset(registers, 0, sizeof registers);
        if (i == last) {
            *slot = registers[base_register(word)].number;
            return registers[base_register(word)].kind == LOADED;
        }
        if (!evaluate(registers, cursor_from(code, i * WORD), address + i * WORD))
            forget_results(registers, word);
    }
}

static uint32_t last_word(struct cursor code)
{
    return cursor_left(&code) % WORD ? 0 : word_at(code, cursor_left(&code) / WORD - 1);
}

static bool decode_branch_before(struct cursor code, uint64_t end, bool is_call,
                                 struct jump *branch)
{
    uint32_t word = end % WORD || !cursor_left(&code) ? 0 : last_word(code);
    if (!(is_call ? is_indirect_call(word) : is_indirect_jump(word)))
        return decode_direct(word, end - WORD, is_call, branch);
    *branch = (struct jump){.end = end, .through_slot = true};
    return find_slot(code, end - cursor_left(&code), &branch->target);
}

/* The two halves of an address may be far apart, as the first is moved out of loops. */
static bool decode_address_used(struct cursor code, uint64_t address, bool is_fixed, uint64_t *used)
{
    (void)is_fixed;
    uint32_t word = word_at(code, 0);
    struct jump jump;
    if (decode_direct(word, address, is_direct_call(word), &jump)) {
        *used = jump.target;
        return !jump.is_conditional;
    }
    *used = relative_address(word, address);
    for (size_t i = 1; is_page_address(word) && i <= FARTHEST_ADD; i++) {
        uint32_t next = word_at(code, i);
        if (adds_constant(next) && base_register(next) == target_register(word)) {
            *used += (uint64_t)added_constant(next);
            return true;
        }
        if (is_page_address(next) && target_register(next) == target_register(word))
            break;
    }
    return is_near_address(word);
}

static bool may_follow_call(struct cursor code)
{
    uint32_t word = cursor_left(&code) ? last_word(code) : 0;
    return is_any_call(word);
}

/* mov x8, #__NR_rt_sigreturn; svc #0 */
static bool is_signal_trampoline(struct cursor code)
{
    return (word_at(code, 0) | 1u << 31) == 0xd2801168 && word_at(code, 1) == SVC;
}

const struct code_decoder aarch64_decoder = {
    .alignment = WORD,
    .look_back = LONGEST_SCHEDULED * WORD,
    .veneer_size = LONGEST_SEQUENCE * WORD,
    .jump = decode_jump,
    .only_jump = decode_only_jump,
    .branch_before = decode_branch_before,
    .address_used = decode_address_used,
    .may_follow_call = may_follow_call,
    .is_signal_trampoline = is_signal_trampoline,
};
