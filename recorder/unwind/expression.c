#include "recorder/unwind/expression.h"

#include <dwarf.h>

enum {
    STACK_SIZE = 16,
    MAX_OPERATIONS = 256, /* an expression can loop */
};

/* Any fault fails `code`, which ends the evaluation. */
struct evaluation {
    struct cursor code;
    const uint8_t *start;
    const struct sr_registers *registers;
    const struct sr_memory *memory;
    uint64_t stack[STACK_SIZE];
    unsigned count;
};

static uint64_t fail(struct evaluation *evaluation)
{
    cursor_fail(&evaluation->code);
    return 0;
}

static void push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->count == STACK_SIZE)
        fail(evaluation);
    else
        evaluation->stack[evaluation->count++] = value;
}

static uint64_t pop(struct evaluation *evaluation)
{
    return evaluation->count ? evaluation->stack[--evaluation->count] : fail(evaluation);
}

static uint64_t peek(struct evaluation *evaluation, unsigned depth)
{
    return depth < evaluation->count ? evaluation->stack[evaluation->count - 1 - depth]
                                     : fail(evaluation);
}

/* Moves the top of the stack below the next `depth` entries. */
static void rotate(struct evaluation *evaluation, unsigned depth)
{
    if (depth >= evaluation->count) {
        fail(evaluation);
        return;
    }
    uint64_t *place = &evaluation->stack[evaluation->count - 1], top = *place;
    for (; depth > 0; depth--, place--)
        place[0] = place[-1];
    *place = top;
}

static uint64_t combine(struct evaluation *evaluation, uint8_t operation)
{
    uint64_t right = pop(evaluation), left = pop(evaluation);
    switch (operation) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        if (right == UINT64_MAX)
            return 0 - left;
        return right ? (uint64_t)((int64_t)left / (int64_t)right) : fail(evaluation);
    case DW_OP_mod:
        return right ? left % right : fail(evaluation);
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (uint64_t)((int64_t)left >> (right < 64 ? right : 63));
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    default:
        return fail(evaluation);
    }
}

/* These come in pairs, unsigned then signed, for 1, 2, 4 and 8 bytes. */
static uint64_t read_constant(struct evaluation *evaluation, uint8_t operation)
{
    unsigned size = 1u << (operation - DW_OP_const1u) / 2, unused_bits = 64 - 8 * size;
    uint64_t value = cursor_fixed(&evaluation->code, size);
    return operation & 1 ? (uint64_t)((int64_t)(value << unused_bits) >> unused_bits) : value;
}

static uint64_t read_register(struct evaluation *evaluation, uint64_t number)
{
#ifdef SR_VECTOR_LENGTH
    if (number == SR_VECTOR_LENGTH && evaluation->memory->vector_length) {
        uint64_t length = evaluation->memory->vector_length();
        return length ? length + (uint64_t)cursor_signed(&evaluation->code) : fail(evaluation);
    }
#endif
    if (!sr_register_is_known(evaluation->registers, number))
        return fail(evaluation);
    return evaluation->registers->value[number] + (uint64_t)cursor_signed(&evaluation->code);
}

static uint64_t dereference(struct evaluation *evaluation, size_t size)
{
    uint64_t address = pop(evaluation), value = 0;
    if (size == 0 || size > 8 || !sr_read(evaluation->memory, address, &value, size))
        return fail(evaluation);
    return value;
}

static uint64_t compute(struct evaluation *evaluation, uint8_t operation)
{
    struct cursor *code = &evaluation->code;
    switch (operation) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return (uint64_t)(operation - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_const8s:
        return read_constant(evaluation, operation);
    case DW_OP_constu:
        return cursor_varint(code);
    case DW_OP_consts:
        return (uint64_t)cursor_signed(code);
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(evaluation, (uint64_t)(operation - DW_OP_breg0));
    case DW_OP_bregx:
        return read_register(evaluation, cursor_varint(code));
    case DW_OP_deref:
        return dereference(evaluation, 8);
    case DW_OP_deref_size:
        return dereference(evaluation, cursor_byte(code));
    case DW_OP_dup:
        return peek(evaluation, 0);
    case DW_OP_over:
        return peek(evaluation, 1);
    case DW_OP_pick:
        return peek(evaluation, cursor_byte(code));
    case DW_OP_abs: {
        uint64_t value = pop(evaluation);
        return (int64_t)value < 0 ? 0 - value : value;
    }
    case DW_OP_neg:
        return 0 - pop(evaluation);
    case DW_OP_not:
        return ~pop(evaluation);
    case DW_OP_plus_uconst: {
        uint64_t addend = cursor_varint(code);
        return pop(evaluation) + addend;
    }
    default:
        return combine(evaluation, operation);
    }
}

static void branch(struct evaluation *evaluation, bool taken)
{
    struct cursor *code = &evaluation->code;
    int16_t distance = (int16_t)cursor_fixed(code, 2);
    if (!taken)
        return;
    if (distance < evaluation->start - code->at || distance > code->end - code->at)
        fail(evaluation);
    else
        code->at += distance;
}

static void operate(struct evaluation *evaluation, uint8_t operation)
{
    if (operation == DW_OP_drop)
        pop(evaluation);
    else if (operation == DW_OP_swap || operation == DW_OP_rot)
        rotate(evaluation, operation == DW_OP_swap ? 1 : 2);
    else if (operation == DW_OP_skip || operation == DW_OP_bra)
        branch(evaluation, operation == DW_OP_skip || pop(evaluation));
    else if (operation != DW_OP_nop)
        push(evaluation, compute(evaluation, operation));
}

bool sr_evaluate(const struct sr_row *row, int32_t position, const struct sr_registers *registers,
                 const struct sr_memory *memory, const uint64_t *cfa, uint64_t *result)
{
    struct cursor all = cursor_over(row->expressions, row->expressions_size);
    cursor_take(&all, (uint64_t)position);
    struct evaluation evaluation = {
        .code = cursor_bytes(&all), .registers = registers, .memory = memory};
    evaluation.start = evaluation.code.at;
    if (cfa)
        push(&evaluation, *cfa);
    for (unsigned done = 0; cursor_left(&evaluation.code); done++) {
        if (done == MAX_OPERATIONS)
            return false;
        operate(&evaluation, cursor_byte(&evaluation.code));
    }
    *result = pop(&evaluation);
    return !evaluation.code.failed;
}
