/* The length of an instruction, and what in it depends on its address. */
#include <sys/mman.h>

#include "common/arch/arch.h"
#include "common/arch/x86_64/instruction_parts.h"
#include "common/arch/x86_64/opcodes.h"

/* What follows each opcode, sixteen to a row:
 *
 *   .  nothing       b  a byte              w  two bytes     z  two or four, by the operand size
 *   m  a ModRM byte  B  that and a byte     Z  that and a z  t  that, and for TEST a byte or a z
 *   j  a short jump  J  a long one          v  a z, or eight bytes with REX.W
 *   a  an address    e  ENTER's three       ?  it is invalid, or a prefix or an escape */
static const char one_byte[] = "mmmmbz??mmmmbz??"
                               "mmmmbz??mmmmbz??"
                               "mmmmbz??mmmmbz??"
                               "mmmmbz??mmmmbz??"
                               "????????????????"
                               "................"
                               "???m????zZbB...."
                               "jjjjjjjjjjjjjjjj"
                               "BZ?Bmmmmmmmmmmmm"
                               "..........?....."
                               "aaaa....bz......"
                               "bbbbbbbbvvvvvvvv"
                               "BBw.??BZe.w..b?."
                               "mmmm???.mmmmmmmm"
                               "jjjjbbbbJJ?j...."
                               "?.??..tt......mm";

static const char after_0f[] = "mmmm?.....?.?m??"
                               "mmmmmmmmmmmmmmmm"
                               "mmmm????mmmmmmmm"
                               "......?.????????"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "BBBBmmm.????mmmm"
                               "JJJJJJJJJJJJJJJJ"
                               "mmmmmmmmmmmmmmmm"
                               "...mBm??...mBmmm"
                               "mmmmmmmmmmBmmmmm"
                               "mmBmBBBm........"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm";

enum {
    LONGEST_INSTRUCTION = 15,
    OTHER_MAP = 0x200,
    SEGMENT_FS = 0x64,
};

static bool is_legacy_prefix(unsigned byte)
{
    return (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 || byte == 0xf0 || (byte & 0xfe) == 0xf2;
}

/* VEX and EVEX name an opcode map, as the escapes 0F, 0F 38 and 0F 3A do. */
static void read_vector_opcode(struct cursor *code, unsigned first, struct sr_parts *parts)
{
    unsigned byte = cursor_byte(code);
    unsigned map = first == 0xc5 ? 1 : byte & (first == 0x62 ? 7 : 31);
    cursor_take(code, first == 0xc5 ? 0 : first == 0xc4 ? 1 : 2);
    unsigned opcode = cursor_byte(code);
    parts->opcode = OTHER_MAP;
    if (map == 1)
        parts->form = (char)(opcode == 0x77 ? '.' : after_0f[opcode] == 'B' ? 'B' : 'm');
    else
        parts->form = (char)(map == 2 ? 'm' : map == 3 ? 'B' : '?');
}

static void read_opcode(struct cursor *code, struct sr_parts *parts)
{
    unsigned byte;
    while (is_legacy_prefix(byte = cursor_byte(code))) {
        parts->has_short_operand |= byte == 0x66;
        parts->has_short_address |= byte == 0x67;
        parts->has_fs |= byte == SEGMENT_FS;
        parts->has_other_prefix |= byte != SEGMENT_FS;
    }
    if ((byte & 0xf0) == 0x40) {
        parts->rex = byte;
        parts->is_wide = byte & 8;
        byte = cursor_byte(code);
    }
    if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
        read_vector_opcode(code, byte, parts);
    } else if (byte != 0x0f) {
        parts->opcode = byte;
        parts->form = one_byte[byte];
    } else if ((byte = cursor_byte(code)) == 0x38 || byte == 0x3a) {
        cursor_byte(code);
        parts->opcode = OTHER_MAP;
        parts->form = byte == 0x38 ? 'm' : 'B';
    } else {
        parts->opcode = ESCAPED | byte;
        parts->form = after_0f[byte];
    }
}

static void read_operands(struct cursor *code, struct sr_parts *parts)
{
    unsigned modrm = cursor_byte(code), mode = modrm >> 6, low = modrm & 7, rex = parts->rex;
    parts->extension = modrm >> 3 & 7;
    parts->reg = parts->extension | (rex & 4) << 1;
    if (mode == 3) {
        parts->direct = low | (rex & 1) << 3;
        return;
    }
    if (low == RSP) {
        unsigned sib = cursor_byte(code), index = (sib >> 3 & 7) | (rex & 2) << 2;
        parts->index = index == RSP ? NONE : index;
        low = sib & 7;
    } else if (mode == 0 && low == RBP) {
        parts->relative = code->at;
    }
    if (mode != 0 || low != RBP)
        parts->base = low | (rex & 1) << 3;
    if (mode != 0 || low == RBP)
        parts->displacement = read_signed(code, mode == 1);
}

static unsigned immediate_size(const struct sr_parts *parts)
{
    unsigned z = parts->has_short_operand && !parts->is_wide ? 2 : 4;
    switch (parts->form) {
    case 'b':
    case 'B':
    case 'j':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'z':
    case 'Z':
    case 'J':
        return z;
    case 'v':
        return parts->is_wide ? 8 : z;
    case 'a':
        return parts->has_short_address ? 4 : 8;
    case 't':
        return parts->extension > 1 ? 0 : parts->opcode & 1 ? z : 1;
    default:
        return 0;
    }
}

bool sr_parts_read(struct cursor *code, struct sr_parts *parts)
{
    const uint8_t *start = code->at;
    *parts = (struct sr_parts){.reg = NONE, .direct = NONE, .base = NONE, .index = NONE};
    read_opcode(code, parts);
    if (parts->form == 'm' || parts->form == 'B' || parts->form == 'Z' || parts->form == 't')
        read_operands(code, parts);
    parts->immediate = cursor_take(code, immediate_size(parts));
    bool is_xop = parts->opcode == 0x8f && parts->extension;
    return !code->failed && parts->form != '?' && !is_xop &&
           code->at - start <= LONGEST_INSTRUCTION &&
           (parts->form != 'J' || cursor_left(&parts->immediate) == 4);
}

static enum sr_flow flow_of(const struct sr_parts *parts)
{
    unsigned opcode = parts->opcode, indirect = opcode == 0xff ? parts->extension : 0;
    if (opcode == CALL_DIRECT || indirect == 2 || indirect == 3)
        return SR_CALLS;
    if (opcode == JUMP_DIRECT || opcode == JUMP_SHORT || indirect == 4 || indirect == 5 ||
        (opcode & ~1u) == 0xc2 || opcode == (ESCAPED | 0x0b))
        return SR_LEAVES;
    return SR_GOES_ON;
}

/* A breakpoint must stay where its debugger put it. LOOP, JRCXZ and XBEGIN have no long form, and a
 * system call may be restarted or judged by its address. */
static bool is_movable(const struct sr_parts *parts, const struct sr_instruction *instruction)
{
    unsigned opcode = parts->opcode;
    if (instruction->flow == SR_CALLS)
        return opcode == CALL_DIRECT || (parts->extension == 2 && instruction->displacement_at);
    return opcode != BREAKPOINT && opcode != 0xcd && (opcode & ~3u) != 0xe0 &&
           !(opcode == 0xc7 && parts->extension) && opcode != (ESCAPED | 0x05) &&
           !(parts->has_short_address && instruction->displacement_at);
}

bool sr_instruction_decode(const struct sr_section *code, uint64_t address,
                           struct sr_instruction *instruction)
{
    uint64_t offset = address - code->address;
    if (offset >= code->size)
        return false;
    const uint8_t *bytes = code->data + offset;
    struct cursor rest = cursor_over(bytes, code->size - offset);
    struct sr_parts parts;
    if (!sr_parts_read(&rest, &parts))
        return false;

    *instruction = (struct sr_instruction){
        .bytes = bytes,
        .address = address,
        .end = address + (uint64_t)(rest.at - bytes),
        .flow = flow_of(&parts),
        .is_indirect = parts.opcode == 0xff && flow_of(&parts) != SR_GOES_ON,
        .is_padding = (parts.opcode == 0x90 && !parts.rex && *bytes != 0xf3) ||
                      parts.opcode == (ESCAPED | 0x1f) || parts.opcode == BREAKPOINT,
        .is_landing = rest.at - bytes == 4 && memcmp(bytes, ENDBR64, 4) == 0,
        .displacement_at = (uint8_t)(parts.relative ? parts.relative - bytes : 0),
        .condition = parts.opcode & 15};
    if (parts.form == 'j' || parts.form == 'J')
        instruction->target =
            instruction->end + (uint64_t)read_signed(&parts.immediate, parts.form == 'j');
    instruction->is_movable = is_movable(&parts, instruction);
    return true;
}

bool sr_code_branches_to(const struct sr_section *code, const uint64_t *targets, size_t count)
{
    for (size_t at = 0; count && at + SR_JUMP_SIZE <= code->size; at++) {
        const uint8_t *bytes = code->data + at;
        if ((*bytes & ~1u) != CALL_DIRECT && !((*bytes & 0xf0) == 0x80 && at && bytes[-1] == 0x0f))
            continue;
        int32_t displacement;
        memcpy(&displacement, bytes + 1, sizeof displacement);
        for (size_t i = 0; i < count; i++)
            if (targets[i] == code->address + at + SR_JUMP_SIZE + (uint64_t)displacement)
                return true;
    }
    return false;
}

int sr_code_rights(struct cursor notes)
{
    (void)notes;
    return PROT_READ | PROT_EXEC;
}
