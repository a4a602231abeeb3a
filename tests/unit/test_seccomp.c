/* The library's reading of random seccomp filters, against what the kernel does with them. */
#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/host/memory.c"  /* NOLINT(bugprone-suspicious-include): it is the library's */
#include "recorder/host/seccomp.c" /* NOLINT(bugprone-suspicious-include) */
#include "tests/unit/support/log_world.h"

enum {
    FILTERS = 300,
    CALLS = 50,
    RANDOM_STEPS = 12,
    CELLS = 2,
};

enum verdict {
    ALL_ALLOWED = 1,
    ALL_REFUSED = 2,
    SOME_OF_EACH = 3,
    DISAGREED = 4,
};

static uint64_t seed;
static struct sock_filter steps[RANDOM_STEPS + 16];
static struct sock_fprog program = {0, steps};

static uint32_t below(uint64_t bound)
{
    return (uint32_t)world_random(&seed, bound);
}

#define PICK(...)                                                                                  \
    ((const unsigned[]){__VA_ARGS__})[below(REEL_COUNT_OF(((const unsigned[]){__VA_ARGS__})))]

static void add(unsigned code, uint32_t k, uint32_t if_true, uint32_t if_false)
{
    steps[program.len++] =
        (struct sock_filter){(uint16_t)code, (uint8_t)if_true, (uint8_t)if_false, k};
}

static void load_argument(void)
{
    add(BPF_LD | BPF_W | BPF_ABS, (uint32_t)offsetof(struct seccomp_data, args) + 4 * below(12), 0,
        0);
}

/* It divides and shifts by constants only: for the rest the library rightly assumes the worst. */
static void add_random_step(uint32_t steps_left)
{
    unsigned source = PICK(BPF_K, BPF_X);
    switch (below(8)) {
    case 0:
        load_argument();
        break;
    case 1:
        add(PICK(BPF_LD, BPF_LDX) | PICK(BPF_IMM, BPF_MEM, BPF_LEN), below(CELLS), 0, 0);
        break;
    case 2:
        add(PICK(BPF_ST, BPF_STX, BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA, BPF_ALU | BPF_NEG),
            below(CELLS), 0, 0);
        break;
    case 3:
        add(BPF_ALU | PICK(BPF_DIV, BPF_LSH, BPF_RSH), 1 + below(3), 0, 0);
        break;
    case 4:
    case 5:
        add(BPF_ALU | source | PICK(BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR, BPF_XOR), below(16),
            0, 0);
        break;
    case 6:
        add(BPF_JMP | source | PICK(BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET), below(8),
            below(steps_left + 3), below(steps_left + 3));
        break;
    default:
        add(BPF_JMP | BPF_JA, below(steps_left ? 2 : 1), 0, 0);
    }
}

/* It judges getppid by its arguments, and allows every other call. */
static void make_filter(void)
{
    program.len = 0;
    add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
    add(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0);
    add(BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
    for (uint32_t cell = 0; cell < CELLS; cell++) {
        load_argument();
        add(BPF_ST, cell, 0, 0);
    }
    add(BPF_LDX | BPF_MEM, 0, 0, 0);
    for (uint32_t left = RANDOM_STEPS; left-- > 0;)
        add_random_step(left);
    add(BPF_JMP | BPF_JSET, 1u << below(3), 0, 1);
    add(BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
    add(BPF_RET, SECCOMP_RET_ERRNO | EACCES, 0, 0);
}

static enum verdict compare_calls(void)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        return 0;
    sr_filter_enforce(sr_filter_copy(&program), NULL);
    unsigned verdict = 0;
    for (int i = 0; i < CALLS; i++) {
        long call[7] = {SYS_getppid};
        for (int argument = 1; argument <= 6; argument++)
            call[argument] = (long)below(8) << 32 | below(8);
        long real = sr_syscall(call[0], call[1], call[2], call[3], call[4], call[5], call[6]);
        if (sr_call_guarded(call) != (real < 0 ? -EPERM : real))
            return DISAGREED;
        verdict |= real < 0 ? ALL_REFUSED : ALL_ALLOWED;
    }
    return verdict;
}

static void a_call_is_left_out_exactly_when_the_kernel_would_refuse_it(void **state)
{
    (void)state;
    int telling_count = 0;
    for (int i = 0; i < FILTERS; i++) {
        make_filter();
        int status;
        pid_t child = fork();
        if (child == 0)
            _exit((int)compare_calls());
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_in_range(WEXITSTATUS(status), ALL_ALLOWED, SOME_OF_EACH);
        telling_count += WEXITSTATUS(status) == SOME_OF_EACH;
    }
    assert_true(telling_count > FILTERS / 4);
}

static void a_call_that_depends_on_its_arguments_is_not_plainly_allowed(void **state)
{
    (void)state;
    program.len = 0;
    add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
    add(BPF_JMP | BPF_JEQ, SYS_getppid, 0, 1);
    load_argument();
    add(BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
    const struct sr_filter *filter = sr_filter_copy(&program);
    assert_true(sr_filter_allows(filter, (const int[]){SYS_getpid, -1}));
    assert_false(sr_filter_allows(filter, (const int[]){SYS_getpid, SYS_getppid, -1}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_is_left_out_exactly_when_the_kernel_would_refuse_it),
        cmocka_unit_test(a_call_that_depends_on_its_arguments_is_not_plainly_allowed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
