/* Runs call frame instructions to get the row for one address. */
#include <dwarf.h>
#include <sys/param.h>

#include "recorder/unwind/cfi.h"

#define OPERAND_BITS 0x3f /* advance_loc, offset and restore carry an operand in their low bits */
#define NEGATE_RA_STATE_WITH_PC 0x2c /* newer than Debian 12's dwarf.h */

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
    return scale(machine, is_signed ? (uint64_t)cursor_signed(code) : cursor_varint(code));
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

static void note_epilogue(struct machine *machine, bool has_epilogue)
{
#if SR_HAS_LINK_REGISTER
    machine->scratch->has_epilogue = has_epilogue;
#else
    (void)machine, (void)has_epilogue;
#endif
}

static void restore(struct machine *machine, uint64_t number)
{
    note_epilogue(machine, true);
    if (number < SR_REGISTER_COUNT)
        machine->row->saved[number] = machine->scratch->initial.saved[number];
}

static void run_register_instruction(struct machine *machine, uint8_t instruction)
{
    uint64_t number = cursor_varint(&machine->code);
    switch (instruction) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        set(machine, number, SR_AT_OFFSET,
            read_offset(machine, instruction == DW_CFA_offset_extended_sf));
        break;
    case DW_CFA_GNU_negative_offset_extended:
        set(machine, number, SR_AT_OFFSET, scale(machine, 0 - cursor_varint(&machine->code)));
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        set(machine, number, SR_IS_OFFSET,
            read_offset(machine, instruction == DW_CFA_val_offset_sf));
        break;
    case DW_CFA_restore_extended:
        restore(machine, number);
        break;
    case DW_CFA_undefined:
        set(machine, number, SR_UNDEFINED, 0);
        break;
    case DW_CFA_same_value:
        set(machine, number, SR_UNCHANGED, 0);
        break;
    case DW_CFA_register:
        set(machine, number, SR_IN_REGISTER, read_plain(machine));
        break;
    case DW_CFA_expression:
        set(machine, number, SR_AT_EXPRESSION, read_expression(machine));
        break;
    case DW_CFA_val_expression:
        set(machine, number, SR_IS_EXPRESSION, read_expression(machine));
        break;
    default:
        cursor_fail(&machine->code);
    }
}

static void run_cfa_instruction(struct machine *machine, uint8_t instruction)
{
    struct sr_row *row = machine->row;
    if (instruction == DW_CFA_def_cfa_expression)
        row->cfa = (struct sr_location){SR_IS_EXPRESSION, read_expression(machine)};
    if (instruction == DW_CFA_def_cfa || instruction == DW_CFA_def_cfa_sf ||
        instruction == DW_CFA_def_cfa_register)
        row->cfa = (struct sr_location){SR_IN_REGISTER, read_plain(machine)};
    if (instruction == DW_CFA_def_cfa || instruction == DW_CFA_def_cfa_offset)
        row->cfa_offset = read_plain(machine);
    if (instruction == DW_CFA_def_cfa_sf || instruction == DW_CFA_def_cfa_offset_sf)
        row->cfa_offset = read_offset(machine, true);
    if (machine->address > machine->fde->start && !sr_row_has_frame(row))
        note_epilogue(machine, true);
}

static void advance(struct machine *machine, uint64_t distance)
{
    machine->address += distance * machine->fde->code_factor;
}

static void run_instruction(struct machine *machine, uint8_t instruction)
{
    struct cursor *code = &machine->code;
    uint8_t operand = instruction & OPERAND_BITS;
    switch (instruction > OPERAND_BITS ? instruction - operand : instruction) {
    case DW_CFA_nop:
        break;
    case DW_CFA_advance_loc:
        advance(machine, operand);
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        advance(machine, cursor_fixed(code, (size_t)1 << (instruction - DW_CFA_advance_loc1)));
        break;
    case DW_CFA_set_loc:
        machine->address = sr_cfi_pointer(machine->frames, code, machine->fde->pointer_encoding);
        break;
    case DW_CFA_offset:
        set(machine, operand, SR_AT_OFFSET, read_offset(machine, false));
        break;
    case DW_CFA_restore:
        restore(machine, operand);
        break;
    case DW_CFA_remember_state:
        if (machine->remembered == SR_REMEMBERED_ROWS)
            cursor_fail(code);
        else
            machine->scratch->remembered[machine->remembered++] = *machine->row;
        break;
    case DW_CFA_restore_state:
        note_epilogue(machine, true);
        if (machine->remembered == 0)
            cursor_fail(code);
        else
            *machine->row = machine->scratch->remembered[--machine->remembered];
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
    case DW_CFA_def_cfa_expression:
        run_cfa_instruction(machine, instruction);
        break;
    case DW_CFA_GNU_args_size:
        cursor_varint(code);
        break;
#if SR_SIGNS_ADDRESSES
    /* Every return address is stripped, which does no harm to one that is not signed. */
    case DW_CFA_AARCH64_negate_ra_state:
    case NEGATE_RA_STATE_WITH_PC:
        break;
#endif
    default:
        run_register_instruction(machine, instruction);
    }
}

static bool run(struct machine *machine, struct cursor program, uint64_t address)
{
    machine->code = program;
    while (cursor_left(&machine->code) && machine->address <= address) {
        machine->scratch->row_start = MAX(machine->scratch->row_start, machine->address);
        run_instruction(machine, cursor_byte(&machine->code));
    }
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
    scratch->row_start = fde->start;
    note_epilogue(&machine, false);
    if (!run(&machine, fde->common_program, address))
        return false;
    scratch->initial = *row;
    if (!run(&machine, fde->program, address))
        return false;
    scratch->row_end = machine.address > address ? MIN(machine.address, fde->end) : fde->end;
    if (fde->return_column != SR_PC)
        return_through(row, fde->return_column);
    return row->cfa.where != SR_UNCHANGED;
}
