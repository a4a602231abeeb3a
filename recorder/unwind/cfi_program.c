/* Runs call frame instructions to get the row for one address. */
#include "recorder/unwind/cfi.h"
#include "recorder/unwind/dwarf.h"

struct machine {
    const struct sr_section *frames;
    const struct sr_fde *fde;
    struct sr_cfi_scratch *scratch;
    struct sr_row *row;
    struct cursor code;
    uint64_t address;
    unsigned remembered;
};

static int32_t narrow(struct machine *machine, uint64_t value)
{
    if ((int64_t)value < INT32_MIN || (int64_t)value > INT32_MAX)
        cursor_fail(&machine->code);
    return (int32_t)value;
}

static int32_t read_plain(struct machine *machine)
{
    return narrow(machine, cursor_varint(&machine->code));
}

static int32_t scale(struct machine *machine, uint64_t factored)
{
    return narrow(machine, factored * (uint64_t)machine->fde->data_factor);
}

static int32_t read_offset(struct machine *machine, bool is_signed)
{
    struct cursor *code = &machine->code;
    return scale(machine, is_signed ? (uint64_t)sr_cfi_signed(code) : cursor_varint(code));
}

static int32_t read_expression(struct machine *machine)
{
    uint64_t position = (uint64_t)(machine->code.at - machine->frames->data);
    cursor_bytes(&machine->code);
    return narrow(machine, position);
}

/* Vector registers may be saved too, but no frame is found through them. */
static void set(struct machine *machine, uint64_t number, enum sr_where where, int32_t value)
{
    if (number < SR_REGISTER_COUNT)
        machine->row->saved[number] = (struct sr_location){where, value};
}

static void restore(struct machine *machine, uint64_t number)
{
    if (number < SR_REGISTER_COUNT)
        machine->row->saved[number] = machine->scratch->initial.saved[number];
}

static void run_register_instruction(struct machine *machine, uint8_t instruction)
{
    uint64_t number = cursor_varint(&machine->code);
    switch (instruction) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        set(machine, number, SR_AT_OFFSET,
            read_offset(machine, instruction == CFA_OFFSET_EXTENDED_SF));
        break;
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        set(machine, number, SR_AT_OFFSET, scale(machine, 0 - cursor_varint(&machine->code)));
        break;
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        set(machine, number, SR_IS_OFFSET, read_offset(machine, instruction == CFA_VAL_OFFSET_SF));
        break;
    case CFA_RESTORE_EXTENDED:
        restore(machine, number);
        break;
    case CFA_UNDEFINED:
        set(machine, number, SR_UNDEFINED, 0);
        break;
    case CFA_SAME_VALUE:
        set(machine, number, SR_UNCHANGED, 0);
        break;
    case CFA_REGISTER:
        set(machine, number, SR_IN_REGISTER, read_plain(machine));
        break;
    case CFA_EXPRESSION:
        set(machine, number, SR_AT_EXPRESSION, read_expression(machine));
        break;
    case CFA_VAL_EXPRESSION:
        set(machine, number, SR_IS_EXPRESSION, read_expression(machine));
        break;
    default:
        cursor_fail(&machine->code);
    }
}

static void run_cfa_instruction(struct machine *machine, uint8_t instruction)
{
    struct sr_row *row = machine->row;
    if (instruction == CFA_DEF_CFA_EXPRESSION)
        row->cfa = (struct sr_location){SR_IS_EXPRESSION, read_expression(machine)};
    if (instruction == CFA_DEF_CFA || instruction == CFA_DEF_CFA_SF ||
        instruction == CFA_DEF_CFA_REGISTER)
        row->cfa = (struct sr_location){SR_IN_REGISTER, read_plain(machine)};
    if (instruction == CFA_DEF_CFA || instruction == CFA_DEF_CFA_OFFSET)
        row->cfa_offset = read_plain(machine);
    if (instruction == CFA_DEF_CFA_SF || instruction == CFA_DEF_CFA_OFFSET_SF)
        row->cfa_offset = read_offset(machine, true);
}

static void advance(struct machine *machine, uint64_t distance)
{
    machine->address += distance * machine->fde->code_factor;
}

static void run_instruction(struct machine *machine, uint8_t instruction)
{
    struct cursor *code = &machine->code;
    uint8_t operand = instruction & CFA_OPERAND;
    switch (instruction > CFA_OPERAND ? instruction - operand : instruction) {
    case CFA_NOP:
        break;
    case CFA_ADVANCE_LOC:
        advance(machine, operand);
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        advance(machine, cursor_fixed(code, (size_t)1 << (instruction - CFA_ADVANCE_LOC1)));
        break;
    case CFA_SET_LOC:
        machine->address = sr_cfi_pointer(machine->frames, code, machine->fde->pointer_encoding);
        break;
    case CFA_OFFSET:
        set(machine, operand, SR_AT_OFFSET, read_offset(machine, false));
        break;
    case CFA_RESTORE:
        restore(machine, operand);
        break;
    case CFA_REMEMBER_STATE:
        if (machine->remembered == SR_REMEMBERED_ROWS)
            cursor_fail(code);
        else
            machine->scratch->remembered[machine->remembered++] = *machine->row;
        break;
    case CFA_RESTORE_STATE:
        if (machine->remembered == 0)
            cursor_fail(code);
        else
            *machine->row = machine->scratch->remembered[--machine->remembered];
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
    case CFA_DEF_CFA_EXPRESSION:
        run_cfa_instruction(machine, instruction);
        break;
    case CFA_GNU_ARGS_SIZE:
        cursor_varint(code);
        break;
    default:
        run_register_instruction(machine, instruction);
    }
}

static bool run(struct machine *machine, struct cursor program, uint64_t address)
{
    machine->code = program;
    while (cursor_left(&machine->code) && machine->address <= address)
        run_instruction(machine, cursor_byte(&machine->code));
    return !machine->code.failed;
}

/* A link register holds the return address until the function saves it. What the caller had there
 * was overwritten by the call. */
static void return_through(struct sr_row *row, uint64_t link_register)
{
    row->saved[SR_PC] = row->saved[link_register];
    if (row->saved[SR_PC].where == SR_UNCHANGED)
        row->saved[SR_PC] = (struct sr_location){SR_IN_REGISTER, (int32_t)link_register};
    row->saved[link_register].where = SR_UNDEFINED;
}

bool sr_cfi_row(const struct sr_cfi *cfi, const struct sr_fde *fde, uint64_t address,
                struct sr_cfi_scratch *scratch, struct sr_row *row)
{
    struct machine machine = {
        .frames = &cfi->frames, .fde = fde, .scratch = scratch, .row = row, .address = fde->start};
    *row = (struct sr_row){.interrupts = fde->is_signal_frame,
                           .is_trampoline = fde->is_signal_frame,
                           .expressions = cfi->frames.data,
                           .expressions_size = cfi->frames.size};
    scratch->initial = *row;
    if (!run(&machine, fde->common_program, address))
        return false;
    scratch->initial = *row;
    if (!run(&machine, fde->program, address))
        return false;
    if (fde->return_column != SR_PC)
        return_through(row, fde->return_column);
    return row->cfa.where != SR_UNCHANGED;
}
