/* Finds a frame's size by reading its code as far as a return or a tail call. Any instruction that
 * is not known to leave the stack pointer alone, or to move it by a constant, ends the attempt. */
#include "common/arch/unwinding.h"
#include "common/arch/x86_64/code_reader.h"

enum {
    MAX_INSTRUCTIONS = 64,
    MAX_PUSHES = 8,
    MAX_ADJUSTMENT = 1 << 20,
    REX_W = 8,
    REX_R = 4,
    REX_B = 1,
    RSP = 4, /* as instructions number them */
    RBP = 5,
    IN_MEMORY = 16,
};

enum outcome {
    GO_ON,
    LEFT,
    UNKNOWN
};

struct path {
    struct code_reader code;
    struct sr_row *row; /* until the exit, its offsets count from the first stack pointer */
    int32_t sp;
    uint8_t rex;
    bool distrusts_jumps;
    /* What the path itself has pushed, which is not on the real stack yet. */
    struct sr_location pushed[MAX_PUSHES];
    int32_t pushed_at[MAX_PUSHES];
    unsigned push_count;
};

struct operands {
    unsigned extension; /* of the opcode */
    unsigned reg, other;
};

static struct operands fetch_operands(struct path *path)
{
    unsigned byte = fetch_byte(&path->code), mode = byte >> 6, base = byte & 7, reg = byte >> 3 & 7;
    struct operands operands = {reg, reg | (path->rex & REX_R ? 8 : 0), IN_MEMORY};
    if (mode == 3) {
        operands.other = base | (path->rex & REX_B ? 8 : 0);
        return operands;
    }
    if (base == RSP)
        base = fetch_byte(&path->code) & 7;
    path->code.pc += mode == 1 ? 1 : mode == 2 || base == RBP ? 4 : 0;
    return operands;
}

static struct sr_location *location_of(struct path *path, unsigned reg)
{
    static const uint8_t dwarf_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return &path->row->saved[reg < 8 ? dwarf_numbers[reg] : reg];
}

static enum outcome overwrite(struct path *path, unsigned reg)
{
    if (reg == RSP)
        return UNKNOWN;
    if (reg != IN_MEMORY)
        location_of(path, reg)->where = SR_UNDEFINED;
    return GO_ON;
}

static enum outcome move_sp(struct path *path, int64_t distance)
{
    if (distance < -MAX_ADJUSTMENT || distance > MAX_ADJUSTMENT)
        return UNKNOWN;
    path->sp += (int32_t)distance;
    while (path->push_count && path->pushed_at[path->push_count - 1] < path->sp)
        path->push_count--;
    return GO_ON;
}

static enum outcome push(struct path *path, unsigned reg)
{
    if (path->push_count == MAX_PUSHES)
        return UNKNOWN;
    path->sp -= 8;
    struct sr_location value = {SR_UNDEFINED, 0};
    if (reg != IN_MEMORY) {
        value = *location_of(path, reg);
        if (value.where == SR_UNCHANGED)
            value = (struct sr_location){SR_IN_REGISTER,
                                         (int32_t)(location_of(path, reg) - path->row->saved)};
    }
    path->pushed[path->push_count] = value;
    path->pushed_at[path->push_count++] = path->sp;
    return GO_ON;
}

static enum outcome pop(struct path *path, unsigned reg)
{
    if (reg == RSP)
        return UNKNOWN;
    bool was_pushed = path->push_count && path->pushed_at[path->push_count - 1] == path->sp;
    *location_of(path, reg) = was_pushed ? path->pushed[path->push_count - 1]
                                         : (struct sr_location){SR_AT_OFFSET, path->sp};
    return move_sp(path, 8);
}

/* add, or, adc, sbb, and, sub, xor or cmp with a constant */
static enum outcome follow_arithmetic(struct path *path, uint8_t opcode)
{
    enum {
        ADD = 0,
        SUB = 5,
        CMP = 7
    };
    struct operands operands = fetch_operands(path);
    int64_t constant = fetch(&path->code, opcode == 0x81 ? 4 : 1);
    if (operands.extension == CMP)
        return GO_ON;
    if (operands.other == RSP && (path->rex & REX_W) &&
        (operands.extension == ADD || operands.extension == SUB))
        return move_sp(path, operands.extension == ADD ? constant : -constant);
    return overwrite(path, operands.other);
}

/* The first PLT entry jumps to the loader with two words above the return address. */
static bool follows_plt_push(const struct path *path, uint64_t instruction)
{
    uint8_t code[2];
    return sr_read(path->code.memory, instruction - 6, code, sizeof code) && code[0] == 0xff &&
           code[1] == 0x35;
}

static enum outcome follow_indirect(struct path *path, uint64_t instruction)
{
    enum {
        INC = 0,
        DEC = 1,
        CALL = 2,
        JMP = 4,
        PUSH = 6
    };
    struct operands operands = fetch_operands(path);
    switch (operands.extension) {
    case INC:
    case DEC:
        return overwrite(path, operands.other);
    case CALL:
        return GO_ON;
    case JMP:
        if (path->distrusts_jumps && path->row->saved[SR_FP].where == SR_UNCHANGED)
            return UNKNOWN;
        if (follows_plt_push(path, instruction))
            move_sp(path, 16);
        return LEFT;
    case PUSH:
        return push(path, operands.other);
    default:
        return UNKNOWN;
    }
}

static enum outcome follow_two_byte(struct path *path)
{
    switch (fetch_byte(&path->code)) {
    case 0x05: /* syscall */
        return GO_ON;
    case 0x1e ... 0x1f: /* endbr64, nop */
        fetch_operands(path);
        return GO_ON;
    case 0x80 ... 0x8f: /* a conditional jump: either way has the same frame */
        path->code.pc += 4;
        return GO_ON;
    default:
        return UNKNOWN;
    }
}

static enum outcome jump(struct path *path, size_t size)
{
    int32_t distance = fetch(&path->code, size);
    path->code.pc += (uint64_t)distance;
    return GO_ON;
}

static enum outcome skip(struct path *path, uint64_t size, enum outcome outcome)
{
    path->code.pc += size;
    return outcome;
}

static enum outcome follow_instruction(struct path *path)
{
    uint64_t instruction = path->code.pc;
    uint8_t opcode = fetch_byte(&path->code);
    if (opcode == 0xf2 || opcode == 0xf3 || opcode == 0x67) /* bnd, rep, addr32 */
        opcode = fetch_byte(&path->code);
    path->rex = (opcode & 0xf0) == 0x40 ? opcode : 0;
    if (path->rex)
        opcode = fetch_byte(&path->code);
    unsigned reg = (opcode & 7u) | (path->rex & REX_B ? 8 : 0);

    /* clang-format off */
    switch (opcode) {
    case 0x01: case 0x09: case 0x21: case 0x29: case 0x31: case 0x89: case 0xd1:
        return overwrite(path, fetch_operands(path).other); /* add, or, and, sub, xor, mov, shift */
    case 0x03: case 0x0b: case 0x23: case 0x2b: case 0x33: case 0x8b: case 0x8d:
        return overwrite(path, fetch_operands(path).reg);   /* the same the other way, and lea */
    case 0x39: case 0x3b: case 0x84: case 0x85:             /* cmp, test */
        fetch_operands(path);
        return GO_ON;
    case 0x0f:          return follow_two_byte(path);
    case 0x3d:                                                          /* cmp */
    case 0xe8:          return skip(path, 4, GO_ON);                    /* call */
    case 0x50 ... 0x57: return push(path, reg);
    case 0x58 ... 0x5f: return pop(path, reg);
    case 0x68:          return skip(path, 4, push(path, IN_MEMORY));
    case 0x70 ... 0x7f: return skip(path, 1, GO_ON);                    /* conditional jump */
    case 0x80: case 0x81: case 0x83:
                        return follow_arithmetic(path, opcode);
    case 0x90:          return GO_ON;                                   /* nop, pause */
    case 0xb8 ... 0xbf: return skip(path, path->rex & REX_W ? 8 : 4, overwrite(path, reg));
    case 0xc1:                                                          /* shift, mov */
    case 0xc6:          return skip(path, 1, overwrite(path, fetch_operands(path).other));
    case 0xc7:          return skip(path, 4, overwrite(path, fetch_operands(path).other));
    case 0xc3:          return LEFT;
    case 0xe9:          return jump(path, 4);
    case 0xeb:          return jump(path, 1);
    case 0xff:          return follow_indirect(path, instruction);
    default:            return UNKNOWN;
    }
    /* clang-format on */
}

static bool follow_to_exit(struct path *path)
{
    struct sr_row *row = path->row;
    *row = (struct sr_row){.cfa = {SR_IN_REGISTER, SR_SP}};
    enum outcome outcome = GO_ON;
    for (unsigned count = 0; count < MAX_INSTRUCTIONS && outcome == GO_ON && !path->code.failed;
         count++)
        outcome = follow_instruction(path);
    if (outcome != LEFT || path->code.failed || path->sp < 0 || path->push_count)
        return false;

    row->cfa_offset = path->sp + 8;
    row->saved[SR_PC] = (struct sr_location){SR_AT_OFFSET, -8};
    for (unsigned number = 0; number < SR_PC; number++)
        if (row->saved[number].where == SR_AT_OFFSET)
            row->saved[number].value -= row->cfa_offset;
    return true;
}

bool sr_code_row_from_exit(const struct sr_memory *memory, uint64_t pc, struct sr_row *row)
{
    return follow_to_exit(&(struct path){.code = {.memory = memory, .pc = pc}, .row = row});
}

bool sr_code_row_from_sure_exit(const struct sr_memory *memory, uint64_t pc, struct sr_row *row)
{
    return follow_to_exit(
        &(struct path){.code = {.memory = memory, .pc = pc}, .row = row, .distrusts_jumps = true});
}
