/* Rows from AArch64's machine code, on any machine. The words are the GNU assembler's, and the
 * expected values follow from what the instructions do. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dwarf.h>

#include "recorder/unwind/step.h"

enum {
    CODE = 0x1000,
    STACK = 0x8000,
    PLT = CODE,
    LOOP = PLT + 5 * 4,
    LAZY = LOOP + 11 * 4,
    V8 = LAZY + 7 * 4,
    HOTSPOT = V8 + 2 * 4,
    SVE = HOTSPOT + 2 * 4,
};

static const uint32_t code[] = {
    0xa9bf7bf0, /* PLT: stp x16, x30, [sp, #-16]! */
    0x90000010, /* adrp x16 */
    0xf9400611, /* ldr x17, [x16, #8] */
    0x91002210, /* add x16, x16, #8 */
    0xd61f0220, /* br x17 */
    0xa9be7bfd, /* LOOP: stp x29, x30, [sp, #-32]! */
    0x910003fd, /* mov x29, sp */
    0xb9400001, /* 1: ldr w1, [x0] */
    0x36000061, /* tbz w1, #0, 2f */
    0xd503203f, /* yield */
    0x17fffffd, /* b 1b */
    0xd63f0040, /* 2: blr x2 */
    0xd503201f, /* nop */
    0x910003bf, /* mov sp, x29 */
    0xa8c27bfd, /* ldp x29, x30, [sp], #32 */
    0xd65f0fff, /* retab */
    0xd100c3ff, /* LAZY: sub sp, sp, #48 */
    0xa9027bfd, /* stp x29, x30, [sp, #32] */
    0x910083fd, /* add x29, sp, #32 */
    0x97fffffd, /* bl LAZY */
    0xa9427bfd, /* ldp x29, x30, [sp, #32] */
    0x9100c3ff, /* add sp, sp, #48 */
    0x17ffffea, /* b PLT */
    0xf8617aa2, /* V8: ldr x2, [x21, x1, lsl #3] */
    0xd61f0040, /* br x2 */
    0xf8695aa9, /* HOTSPOT: ldr x9, [x21, w9, uxtw #3] */
    0xd61f0120, /* br x9 */
    0x043f503f, /* SVE: addvl sp, sp, #1 */
    0xd65f03c0, /* ret */
};
static uint64_t stack[32];

static bool read_fake(void *context, uint64_t address, void *bytes, size_t size)
{
    (void)context;
    if (address - CODE <= sizeof code - size)
        return memcpy(bytes, (const uint8_t *)code + (address - CODE), size);
    return address - STACK <= sizeof stack - size &&
           memcpy(bytes, (uint8_t *)stack + (address - STACK), size);
}

#define SIGNATURE UINT64_C(0x7f000000000000)
static const struct sr_memory memory = {.read = read_fake, .signature_mask = SIGNATURE};

struct expected {
    uint64_t pc;
    int32_t base, size;
    int32_t return_address; /* from the CFA; 0 if it is in the link register */
};

static void assert_row(const struct sr_row *row, const struct expected *expected)
{
    assert_int_equal(row->cfa.value, expected->base);
    assert_int_equal(row->cfa_offset, expected->size);
    assert_int_equal(row->saved[SR_PC].where,
                     expected->return_address ? SR_AT_OFFSET : SR_IN_REGISTER);
    assert_int_equal(row->saved[SR_PC].value, expected->return_address ?: SR_LR);
}

static void code_tells_its_frame(void **state)
{
    (void)state;
    static const struct expected cases[] = {
        {PLT, SR_SP, 0, 0},          {PLT + 4, SR_SP, 16, 0},    {PLT + 16, SR_SP, 16, 0},
        {LOOP, SR_SP, 0, 0},         {LOOP + 4, SR_SP, 32, -24}, {LOOP + 8, SR_FP, 32, -24},
        {LOOP + 36, SR_SP, 32, -24}, {LOOP + 40, SR_SP, 0, 0},
    };
    struct sr_row row;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_true(sr_code_row_from_exit(&memory, cases[i].pc, &row));
        assert_row(&row, &cases[i]);
    }
    assert_false(sr_code_row_from_exit(&memory, SVE, &row));
    assert_false(sr_code_row_from_exit(&memory, LOOP + 2, &row));
    assert_false(sr_code_row_from_sure_exit(&memory, V8, &row));
}

/* As clang 14 has it: no frame until the prologue is over, and then one to the end. */
static void a_table_that_holds_only_at_calls_is_mended(void **state)
{
    (void)state;
    static const struct expected cases[] = {
        {LAZY, SR_SP, 0, 0},        {LAZY + 4, SR_SP, 48, 0},   {LAZY + 8, SR_SP, 48, 0},
        {LAZY + 12, SR_FP, 16, -8}, {LAZY + 16, SR_SP, 48, -8}, {LAZY + 20, SR_SP, 48, 0},
        {LAZY + 24, SR_SP, 0, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct sr_row row;
        if (cases[i].pc < LAZY + 12)
            sr_code_go_row(0, &row);
        else
            sr_code_frame_pointer_row(&row);
        sr_code_mend_row(&memory, LAZY, V8, cases[i].pc, &row);
        assert_row(&row, &cases[i]);
    }
}

/* gcc's table for the cold part of a function, here a lone jump back, also never ends its frame. */
static void a_jump_from_a_cold_part_is_no_tail_call(void **state)
{
    (void)state;
    enum {
        JUMP = LAZY + 24
    };
    static const struct {
        uint32_t cie_size, id;
        uint8_t cie[8];
        uint32_t fde_size, cie_distance;
        uint64_t start, size;
        uint8_t program[8];
    } frames = {.cie_size = 12,
                .cie = {1, 0, 4, 0x78, SR_LR, DW_CFA_def_cfa, SR_SP, 0},
                .fde_size = 28,
                .cie_distance = 20,
                .start = JUMP,
                .size = 4,
                .program = {DW_CFA_def_cfa_offset, 48, DW_CFA_offset | SR_LR, 5}};
    struct sr_cfi cfi = {.frames = {(const uint8_t *)&frames, sizeof frames, 0}};
    struct sr_cfi_scratch scratch;
    struct sr_row row;
    assert_true(sr_find_row(&cfi, 0, JUMP, true, &memory, &scratch, &row));
    assert_row(&row, &(struct expected){JUMP, SR_SP, 48, -40});
}

static void the_next_instructions_tell_of_a_frame_record(void **state)
{
    (void)state;
    static const struct {
        uint64_t pc;
        enum sr_framing framing;
    } cases[] = {
        {LAZY, SR_FRAMELESS},     {LAZY + 8, SR_FRAMELESS},  {LAZY + 12, SR_FRAMED},
        {LAZY + 16, SR_FRAMED},   {LOOP + 40, SR_FRAMELESS}, {PLT + 4, SR_FRAMING_UNSURE},
        {V8, SR_FRAMELESS},       {V8 + 4, SR_FRAMELESS},    {HOTSPOT, SR_FRAMED},
        {HOTSPOT + 4, SR_FRAMED},
    };
    struct sr_row row;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(sr_code_frameless_row(&memory, cases[i].pc, STACK, &row),
                         cases[i].framing);
}

/* Code without a table has its record at the bottom of a frame of 48 bytes. Its caller's table
 * counts from the stack pointer, which that record does not tell. */
static void a_frame_of_unknown_size_is_passed_and_signatures_are_stripped(void **state)
{
    (void)state;
    stack[0] = STACK + 48;
    stack[1] = (LOOP + 28) | SIGNATURE;
    stack[7] = (LAZY + 16) | SIGNATURE;
    struct sr_position position = {
        .registers = {.value = {[SR_PC] = SVE, [SR_SP] = STACK, [SR_FP] = STACK},
                      .known = SR_WALK_REGISTERS}};
    sr_position_begin(&position, false);
    struct sr_row row;
    assert_int_equal(sr_step_without_row(&position, true, 0, &memory, &row), SR_STEPPED);
    assert_int_equal(position.registers.value[SR_PC], LOOP + 28);
    assert_true(sr_code_row_from_exit(&memory, LOOP + 36, &row));
    assert_int_equal(sr_step(&position, &row, &memory), SR_STEPPED);
    assert_int_equal(position.registers.value[SR_PC], LAZY + 16);
    assert_int_equal(position.registers.value[SR_SP], STACK + 48 + 32);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_tells_its_frame),
        cmocka_unit_test(a_table_that_holds_only_at_calls_is_mended),
        cmocka_unit_test(a_jump_from_a_cold_part_is_no_tail_call),
        cmocka_unit_test(the_next_instructions_tell_of_a_frame_record),
        cmocka_unit_test(a_frame_of_unknown_size_is_passed_and_signatures_are_stripped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
