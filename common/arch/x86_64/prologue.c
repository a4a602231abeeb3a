/* Taking back what a function's first instructions have done. Only the plain ones that compilers
 * begin with are known. */
#include "common/arch/arch.h"
#include "common/arch/x86_64/instruction_parts.h"
#include "common/arch/x86_64/opcodes.h"

#define BIT(number) (1u << (number))
#define SCRATCH (BIT(RAX) | BIT(R10) | BIT(R11))
#define PRESERVED (BIT(RBX) | BIT(RSP) | BIT(RBP) | 15 * BIT(R12))

enum {
    EXTENSION_TEST = 0,
    EXTENSION_NEGATE = 3,
    EXTENSION_ADD = 0,
    EXTENSION_SUBTRACT = 5,
    EXTENSION_COMPARE = 7,
};

static bool add_undoing(struct sr_prologue *prologue, const uint8_t *bytes, size_t size)
{
    if (prologue->count == SR_MOST_UNDONE)
        return false;
    struct sr_undoing *undoing = &prologue->undoings[prologue->count++];
    *undoing = (struct sr_undoing){.origin = prologue->end, .size = (uint8_t)size};
    memcpy(undoing->bytes, bytes, size);
    return true;
}

static bool is_spare(const struct sr_prologue *prologue, unsigned number)
{
    return (prologue->spare | (SCRATCH & ~prologue->needed)) & BIT(number);
}

static void note_read(struct sr_prologue *prologue, unsigned number)
{
    if (number != NONE && !is_spare(prologue, number))
        prologue->needed |= BIT(number);
}

/* An argument that is overwritten before it is read is none. One that has been copied can be had
 * back, so long as the copy stays. */
static bool note_write(struct sr_prologue *prologue, unsigned number)
{
    if (!is_spare(prologue, number) && ((prologue->needed | PRESERVED) & BIT(number))) {
        unsigned copy = 0;
        while (copy < NONE && prologue->copy_of[copy] != number + 1)
            copy++;
        const uint8_t move[] = {(uint8_t)(0x48 | copy >> 3 << 2 | number >> 3), 0x89,
                                (uint8_t)(0xc0 | (copy & 7) << 3 | (number & 7))};
        if (copy == NONE || (PRESERVED & BIT(number)) || !add_undoing(prologue, move, sizeof move))
            return false;
        prologue->spare &= ~BIT(copy);
        prologue->needed |= BIT(copy);
    }
    prologue->spare |= BIT(number);
    prologue->copy_of[number] = 0;
    for (unsigned other = 0; other < NONE; other++)
        if (prologue->copy_of[other] == number + 1)
            prologue->copy_of[other] = 0;
    return true;
}

static bool pass_push(struct sr_prologue *prologue, unsigned number)
{
    const uint8_t pop[] = {(uint8_t)(0x40 | number >> 3), (uint8_t)(0x58 | (number & 7))};
    note_read(prologue, number);
    prologue->spare |= BIT(number);
    prologue->depth += (int64_t)sizeof(uint64_t);
    return number != RSP && add_undoing(prologue, pop, sizeof pop);
}

static bool pass_move(struct sr_prologue *prologue, const struct sr_parts *parts, unsigned from,
                      unsigned to)
{
    note_read(prologue, from);
    if (!note_write(prologue, to))
        return false;
    if (parts->is_wide && from != NONE && from != to)
        prologue->copy_of[to] = (uint8_t)(from + 1);
    return true;
}

/* Only to the function's own frame. */
static bool pass_store(const struct sr_prologue *prologue, const struct sr_parts *parts)
{
    bool is_own = parts->base == RSP ? parts->displacement < prologue->depth
                                     : parts->base == RBP && parts->displacement < 0 &&
                                           prologue->copy_of[RBP] == RSP + 1;
    return is_own && parts->index == NONE && !parts->has_fs;
}

static bool pass_reservation(struct sr_prologue *prologue, struct sr_parts *parts)
{
    int64_t size = read_signed(&parts->immediate, parts->opcode == 0x83);
    unsigned extension = parts->extension;
    size = extension == EXTENSION_SUBTRACT ? size : extension == EXTENSION_ADD ? -size : 0;
    uint8_t add[7] = {0x48, 0x81, 0xc4};
    memcpy(add + 3, &size, 4);
    prologue->depth += size;
    return parts->is_wide && size > 0 && add_undoing(prologue, add, sizeof add);
}

static bool pass_change(struct sr_prologue *prologue, unsigned number)
{
    note_read(prologue, number);
    return number != NONE && note_write(prologue, number);
}

/* Without a REX prefix, the numbers from 4 mean the second bytes of the first four. */
static void note_byte_read(struct sr_prologue *prologue, unsigned number)
{
    note_read(prologue, number);
    note_read(prologue, number >= RSP && number < RSP + 4 ? number - RSP : NONE);
}

static bool pass_with_operands(struct sr_prologue *prologue, struct sr_parts *parts)
{
    unsigned reg = parts->reg, direct = parts->direct, extension = parts->extension;
    note_read(prologue, parts->base);
    note_read(prologue, parts->index);
    switch (parts->opcode) {
    case 0x8b: /* mov */
    case 0x8d: /* lea */
        return pass_move(prologue, parts, direct, reg);
    case 0x63: /* movsx and movzx */
    case ESCAPED | 0xb6:
    case ESCAPED | 0xb7:
        note_byte_read(prologue, direct);
        return note_write(prologue, reg);
    case 0x89: /* mov, the other way */
        note_read(prologue, reg);
        return direct == NONE ? pass_store(prologue, parts)
                              : pass_move(prologue, parts, reg, direct);
    case 0xc7: /* mov of a constant */
        return direct == NONE ? pass_store(prologue, parts) : note_write(prologue, direct);
    case 0x39: /* cmp */
    case 0x3b:
    case 0x85: /* test */
        note_read(prologue, reg);
        note_read(prologue, direct);
        return true;
    case 0x80: /* cmp and test of a byte */
    case 0x84:
    case 0xf6:
        note_byte_read(prologue, direct);
        note_byte_read(prologue, parts->opcode == 0x84 ? reg : NONE);
        return parts->opcode == 0x84 ||
               extension == (parts->opcode == 0x80 ? EXTENSION_COMPARE : EXTENSION_TEST);
    case 0xf7: /* test, not and neg */
        note_read(prologue, direct);
        return extension == EXTENSION_TEST ||
               (extension <= EXTENSION_NEGATE && pass_change(prologue, direct));
    case 0x31: /* xor */
        return reg == direct && note_write(prologue, reg);
    case 0x01: /* add, or, and, sub */
    case 0x09:
    case 0x21:
    case 0x29:
        note_read(prologue, reg);
        return pass_change(prologue, direct);
    case 0x03: /* add and imul, the other way */
    case ESCAPED | 0xaf:
        note_read(prologue, direct);
        return pass_change(prologue, reg);
    case 0xc1: /* shifts */
    case 0xd1:
        return pass_change(prologue, direct);
    case 0x81: /* arithmetic with a constant */
    case 0x83:
        note_read(prologue, direct);
        return extension == EXTENSION_COMPARE ||
               (direct == RSP ? pass_reservation(prologue, parts) : pass_change(prologue, direct));
    default:
        return false;
    }
}

bool sr_prologue_pass(struct sr_prologue *prologue, const struct sr_instruction *instruction)
{
    struct cursor code = cursor_over(instruction->bytes, instruction->end - instruction->address);
    struct sr_parts parts;
    prologue->end = instruction->end;
    if (!instruction->is_movable || instruction->is_landing || instruction->is_padding)
        return instruction->is_movable;
    if (!sr_parts_read(&code, &parts) || parts.has_other_prefix)
        return false;
    unsigned in_opcode = (parts.opcode & 7) | (parts.rex & 1) << 3;
    if ((parts.opcode & ~7u) == 0x50)
        return pass_push(prologue, in_opcode);
    if ((parts.opcode & ~7u) == 0xb8) /* mov of a constant */
        return note_write(prologue, in_opcode);
    if (parts.opcode < 0x40 && (parts.opcode & 7) == 5) /* arithmetic on %rax */
        return pass_change(prologue, RAX);
    return pass_with_operands(prologue, &parts);
}
