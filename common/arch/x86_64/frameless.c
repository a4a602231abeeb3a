/* Tells whether interrupted code has its frame record yet, or still, by what it does next. Code
 * without one pushes the frame pointer or leaves; code with one calls something or pops it. Only
 * the lengths of the instructions in between matter. */
#include "common/arch/unwinding.h"
#include "common/arch/x86_64/code_reader.h"

enum {
    MAX_INSTRUCTIONS = 96,
    REX_W = 8,
    REX_R = 4,
    REX_B = 1,
    RSP = 4,
    RBP = 5,
};

/* What follows an opcode: '.' nothing, '1' and '4' a constant, 'm' operands, 'b' and 'd' operands
 * and a constant of 1 or 4 bytes. '?' ends the search, unless it is handled before. */
static const char one_byte_forms[] = "mmmm14??mmmm14??mmmm14??mmmm14??"  /* 00 */
                                     "mmmm14??mmmm14??mmmm14??mmmm14??"  /* 20 */
                                     "????????????????????????????????"  /* 40 */
                                     "???m?????d?b????1111111111111111"  /* 60 */
                                     "bd?bmmmmmmmm?m??..........??????"  /* 80 */
                                     "????....14......1111111144444444"  /* a0 */
                                     "bb????bd????????mmmm????????????"  /* c0 */
                                     "??????????????????????bd....??mm"; /* e0 */

enum verdict {
    UNDECIDED,
    FRAMELESS,
    FRAMED, /* or not known */
    JUMPS,  /* through a pointer: to another function, or within this one */
};

/* Returns the first byte. */
static unsigned skip_operands(struct code_reader *scan)
{
    unsigned byte = fetch_byte(scan), mode = byte >> 6, base = byte & 7;
    if (mode != 3 && base == RSP)
        base = fetch_byte(scan) & 7;
    scan->pc += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == RBP) ? 4 : 0;
    return byte;
}

/* An opcode after 0f, 0f 38 or 0f 3a, which are maps 1 to 3. Nearly all have operands. */
static enum verdict skip_extended(struct code_reader *scan, unsigned map)
{
    uint8_t opcode = fetch_byte(scan);
    if (map == 1 && (opcode == 0x38 || opcode == 0x3a)) {
        map = opcode == 0x38 ? 2 : 3;
        opcode = fetch_byte(scan);
    }
    if (map == 1 && (opcode < 0x10 || (opcode & 0xf0) == 0x30 || (opcode & 0xf4) == 0xa0))
        return FRAMED;
    if (map == 1 && (opcode & 0xf0) == 0x80) /* a conditional jump */
        scan->pc += 4;
    else if (map != 1 || (opcode != 0x77 && (opcode & 0xf8) != 0xc8)) /* vzeroupper, bswap */
        skip_operands(scan);
    scan->pc += map == 3 || (map == 1 && ((opcode & 0xfc) == 0x70 || opcode == 0xba ||
                                          opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6)));
    return UNDECIDED;
}

/* Whether an operand is the stack pointer itself. */
static bool names_sp(unsigned operands, uint8_t opcode, uint8_t rex)
{
    bool has_register = opcode < 0x40 || (opcode >= 0x84 && opcode <= 0x8d);
    return (rex & REX_W) && (((operands & 0xc7) == (0xc0 | RSP) && !(rex & REX_B)) ||
                             (has_register && (operands >> 3 & 7) == RSP && !(rex & REX_R)));
}

static enum verdict skip_plain(struct code_reader *scan, uint8_t opcode, uint8_t rex,
                               bool is_16_bit)
{
    char form = one_byte_forms[opcode];
    if (form == '?')
        return FRAMED;
    if (form == 'm' || form == 'b' || form == 'd') {
        unsigned operands = skip_operands(scan), extension = operands >> 3 & 7;
        if (opcode == 0xff && extension > 1)
            return extension == 4 ? JUMPS : FRAMED; /* jmp; or call, or push */
        if (names_sp(operands, opcode, rex) && opcode != 0x39 && opcode != 0x3b) /* not cmp */
            return FRAMED;
        if ((opcode & 0xfe) == 0xf6 && extension > 1) /* only test has a constant */
            return UNDECIDED;
    }
    if (form == '1' || form == 'b')
        scan->pc += 1;
    else if (form == '4' || form == 'd')
        scan->pc += (opcode & 0xf8) == 0xb8 && (rex & REX_W) ? 8 : is_16_bit ? 2 : 4;
    return UNDECIDED;
}

static enum verdict follow_instruction(struct code_reader *scan)
{
    uint8_t opcode = fetch_byte(scan);
    bool is_16_bit = false;
    for (int i = 0; i < 4 && (opcode == 0x66 || opcode == 0xf0 || (opcode & 0xfe) == 0xf2); i++) {
        is_16_bit |= opcode == 0x66;
        opcode = fetch_byte(scan);
    }
    uint8_t rex = (opcode & 0xf0) == 0x40 ? opcode : 0;
    opcode = rex ? fetch_byte(scan) : opcode;
    switch (opcode) {
    case 0x55: /* push %rbp */
        return rex & REX_B ? FRAMED : FRAMELESS;
    case 0xc2: /* ret */
    case 0xc3:
        return FRAMELESS;
    case 0xe9: /* jmp */
    case 0xeb: {
        int32_t distance = fetch(scan, opcode == 0xe9 ? 4 : 1);
        scan->pc += (uint64_t)distance;
        return UNDECIDED;
    }
    case 0x0f:
        return skip_extended(scan, 1);
    case 0xc4: /* the two prefixes of AVX */
    case 0xc5: {
        unsigned map = opcode == 0xc4 ? fetch_byte(scan) & 31 : 1;
        scan->pc++;
        return skip_extended(scan, map);
    }
    default:
        return skip_plain(scan, opcode, rex, is_16_bit);
    }
}

static enum verdict follow(struct code_reader *scan)
{
    enum verdict verdict = UNDECIDED;
    for (int count = 0; count < MAX_INSTRUCTIONS && verdict == UNDECIDED && !scan->failed; count++)
        verdict = follow_instruction(scan);
    return scan->failed ? FRAMED : verdict;
}

/* mov (%r15,%r10,8), %rcx; call *%rcx. The handlers of V8's bytecodes jump to one another, and have
 * no frame as they do. */
static bool follows_v8_dispatch(const struct sr_memory *memory, uint64_t pc)
{
    uint8_t code[6];
    return sr_read(memory, pc - sizeof code, code, sizeof code) &&
           memcmp(code, "\x4b\x8b\x0c\xd7\xff\xd1", sizeof code) == 0;
}

/* A return address on top of the stack may be left over from a call that has long returned. It is
 * this function's if the code that it called comes to the same jump without making a frame. */
static enum sr_framing framing_at_jump(const struct code_reader *jump, uint64_t sp)
{
    const struct sr_memory *memory = jump->memory;
    uint64_t top;
    if (!sr_read(memory, sp, &top, sizeof top) || !sr_code_follows_call(memory, top))
        return SR_FRAMED;
    if (follows_v8_dispatch(memory, top))
        return SR_FRAMELESS;
    struct code_reader callee = {memory, sr_code_call_target(memory, top), false};
    return callee.pc && follow(&callee) == JUMPS && callee.pc == jump->pc ? SR_FRAMELESS
                                                                          : SR_FRAMING_UNSURE;
}

enum sr_framing sr_code_frameless_row(const struct sr_memory *memory, uint64_t pc, uint64_t sp,
                                      struct sr_row *row)
{
    uint8_t code[3];
    sr_code_frame_pointer_row(row);
    row->cfa.value = SR_SP;
    /* mov %rsp, %rbp, in either encoding: the record has just been pushed. */
    if (sr_read(memory, pc, code, sizeof code) &&
        (memcmp(code, "\x48\x89\xe5", 3) == 0 || memcmp(code, "\x48\x8b\xec", 3) == 0))
        return SR_FRAMELESS;
    row->cfa_offset = 8;
    row->saved[SR_FP].where = SR_UNCHANGED;
    struct code_reader scan = {memory, pc, false};
    enum verdict verdict = follow(&scan);
    if (verdict == JUMPS)
        return framing_at_jump(&scan, sp);
    return verdict == FRAMELESS ? SR_FRAMELESS : SR_FRAMED;
}
