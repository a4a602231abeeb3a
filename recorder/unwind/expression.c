#include "recorder/unwind/expression.h"

#include "recorder/unwind/cfi.h"
#include "recorder/unwind/dwarf.h"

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
static void bury(struct evaluation *evaluation, unsigned depth)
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
    case OP_AND:
        return left & right;
    case OP_OR:
        return left | right;
    case OP_XOR:
        return left ^ right;
    case OP_PLUS:
        return left + right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_DIV:
        if (right == UINT64_MAX)
            return 0 - left;
        return right ? (uint64_t)((int64_t)left / (int64_t)right) : fail(evaluation);
    case OP_MOD:
        return right ? left % right : fail(evaluation);
    case OP_SHL:
        return right < 64 ? left << right : 0;
    case OP_SHR:
        return right < 64 ? left >> right : 0;
    case OP_SHRA:
        return (uint64_t)((int64_t)left >> (right < 64 ? right : 63));
    case OP_EQ:
        return left == right;
    case OP_NE:
        return left != right;
    case OP_GE:
        return (int64_t)left >= (int64_t)right;
    case OP_GT:
        return (int64_t)left > (int64_t)right;
    case OP_LE:
        return (int64_t)left <= (int64_t)right;
    case OP_LT:
        return (int64_t)left < (int64_t)right;
    default:
        return fail(evaluation);
    }
}

/* These come in pairs, unsigned then signed, for 1, 2, 4 and 8 bytes. */
static uint64_t read_constant(struct evaluation *evaluation, uint8_t operation)
{
    unsigned size = 1u << (operation - OP_CONST1U) / 2, unused_bits = 64 - 8 * size;
    uint64_t value = cursor_fixed(&evaluation->code, size);
    return operation & 1 ? (uint64_t)((int64_t)(value << unused_bits) >> unused_bits) : value;
}

static uint64_t read_register(struct evaluation *evaluation, uint64_t number)
{
    if (!sr_register_is_known(evaluation->registers, number))
        return fail(evaluation);
    return evaluation->registers->value[number] + (uint64_t)sr_cfi_signed(&evaluation->code);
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
    case OP_LIT0 ... OP_LIT31:
        return (uint64_t)(operation - OP_LIT0);
    case OP_CONST1U ... OP_CONST8S:
        return read_constant(evaluation, operation);
    case OP_CONSTU:
        return cursor_varint(code);
    case OP_CONSTS:
        return (uint64_t)sr_cfi_signed(code);
    case OP_BREG0 ... OP_BREG31:
        return read_register(evaluation, (uint64_t)(operation - OP_BREG0));
    case OP_BREGX:
        return read_register(evaluation, cursor_varint(code));
    case OP_DEREF:
        return dereference(evaluation, 8);
    case OP_DEREF_SIZE:
        return dereference(evaluation, cursor_byte(code));
    case OP_DUP:
        return peek(evaluation, 0);
    case OP_OVER:
        return peek(evaluation, 1);
    case OP_PICK:
        return peek(evaluation, cursor_byte(code));
    case OP_ABS: {
        uint64_t value = pop(evaluation);
        return (int64_t)value < 0 ? 0 - value : value;
    }
    case OP_NEG:
        return 0 - pop(evaluation);
    case OP_NOT:
        return ~pop(evaluation);
    case OP_PLUS_UCONST: {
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
    if (operation == OP_DROP)
        pop(evaluation);
    else if (operation == OP_SWAP || operation == OP_ROT)
        bury(evaluation, operation == OP_SWAP ? 1 : 2);
    else if (operation == OP_SKIP || operation == OP_BRA)
        branch(evaluation, operation == OP_SKIP || pop(evaluation));
    else if (operation != OP_NOP)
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
