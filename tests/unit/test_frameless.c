/* Whether interrupted x86-64 code has its frame record, for sequences that V8 and HotSpot emit. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/arch/unwinding.h"
#include "common/array.h"

#define CODE(literal) literal, sizeof(literal) - 1

/* The constants are made of 5d and c3, which are pop %rbp and ret if a length is misjudged. */
static const struct code {
    const char *bytes;
    size_t size;
    int32_t frame_size; /* up to the caller's stack pointer; 0 if the frame pointer is its own */
} cases[] = {
    {CODE("\x89\x84\x24\x5d\x5d\x5d\x5d\x55"), 8},                   /* a stack probe, push %rbp */
    {CODE("\x48\x8b\xec\x56"), 16},                                  /* mov %rsp, %rbp */
    {CODE("\x49\x3b\xa7\x5d\x5d\0\0\x0f\x87\x5d\x5d\0\0\xc3"), 8},   /* cmp to %rsp, ja, ret */
    {CODE("\x48\xb8\x5d\x5d\x5d\x5d\x5d\x5d\x5d\x5d\xc2\x10\0"), 8}, /* movabs, ret $16 */
    {CODE("\xc5\xfb\x58\x45\x5d\xc4\xe3\x79\x0b\xc0\x5d\xc3"), 8},   /* vaddsd, vroundsd, ret */
    {CODE("\x66\x81\x7b\x5d\x5d\x5d\xf7\xd8\xeb\x01\x5d\xc3"), 8},   /* cmpw, neg, jmp, ret */
    {CODE("\xf7\xc3\xc3\xc3\xc3\xc3\x69\xc3\xc3\xc3\xc3\xc3\x5d\xc3"), 0}, /* test, imul, pop */
    {CODE("\x48\x83\xc4\x08\xc3"), 0},                                     /* add to %rsp */
    {CODE("\x41\x55\xc3"), 0},                                             /* push %r13 */
    {CODE("\xff\xd1\xc3"), 0},                                             /* call */
    {CODE("\xeb\xfe"), 0},                                                 /* an endless loop */
    {CODE("\x90"), 0}, /* the end of the memory */
};

static bool read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct code *code = context;
    return address + size <= code->size && memcpy(bytes, code->bytes + address, size);
}

static void the_next_instructions_tell(void **state)
{
    (void)state;
    for (size_t i = 0; i < REEL_COUNT_OF(cases); i++) {
        struct sr_row row;
        struct sr_memory memory = {.read = read_code, .context = (void *)&cases[i]};
        int32_t found =
            sr_code_frameless_row(&memory, 0, 0, &row) == SR_FRAMELESS ? row.cfa_offset : 0;
        if (found != cases[i].frame_size)
            fail_msg("case %zu has a frame of %d bytes", i, found);
    }
}

static void an_indirect_jump_is_judged_by_the_call_on_top_of_the_stack(void **state)
{
    (void)state;
    enum {
        JUMPER = 32,
        OTHER = 48,
        STACK = 56
    };
    static const struct {
        char call[9]; /* ends at 24 */
        enum sr_framing framing;
    } calls[] = {
        {"\x90\x90\x4b\x8b\x0c\xd7\xff\xd1", SR_FRAMELESS},      /* V8's dispatch */
        {"\x90\x90\x90\xe8\x08\0\0\0", SR_FRAMELESS},            /* of the jumper */
        {"\x90\x90\x90\xe8\x18\0\0\0", SR_FRAMING_UNSURE},       /* of the other */
        {"\x90\x90\x90\x90\x90\x90\xff\xd0", SR_FRAMING_UNSURE}, /* through a register */
        {"\x90\x90\x90\x90\x90\x90\x90\x90", SR_FRAMED},
    };
    char bytes[64] = {[STACK] = 24};
    memcpy(bytes + JUMPER, (uint8_t[]){0xff, 0xc0, 0xff, 0xe1}, 4); /* inc, jmp *%rcx */
    memcpy(bytes + OTHER, (uint8_t[]){0xff, 0xe1}, 2);
    struct sr_memory memory = {.read = read_code,
                               .context = &(struct code){bytes, sizeof bytes, 0}};
    struct sr_row row;
    for (size_t i = 0; i < REEL_COUNT_OF(calls); i++) {
        memcpy(bytes + 16, calls[i].call, 8);
        assert_int_equal(sr_code_frameless_row(&memory, JUMPER + 2, STACK, &row), calls[i].framing);
    }
    assert_false(sr_code_row_from_sure_exit(&memory, JUMPER, &row));
    bytes[OTHER - 1] = 0x5d; /* pop %rbp */
    assert_true(sr_code_row_from_sure_exit(&memory, OTHER - 1, &row));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_next_instructions_tell),
        cmocka_unit_test(an_indirect_jump_is_judged_by_the_call_on_top_of_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
