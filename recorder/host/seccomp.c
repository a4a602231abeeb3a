#include "recorder/host/seccomp.h"

#include <linux/seccomp.h>
#include <stdatomic.h>
#include <string.h>

#include "recorder/common/system_call.h"
#include "recorder/host/memory.h"

/* Of the start of a call that has only its number and its processor. */
#define NUMBER_SIZE offsetof(struct seccomp_data, instruction_pointer)

struct sr_filter {
    struct sr_filter *next;
    _Atomic bool is_withdrawn;
    uint32_t count;
    struct sock_filter steps[];
};

/* Classic BPF, as far as seccomp accepts it. */
struct machine {
    const struct seccomp_data *call;
    size_t known_size; /* of the call's start; to read beyond it is to fail */
    uint32_t a, x, cells[BPF_MEMWORDS];
};

static struct sr_filter allows_nothing;
static struct sr_filter *_Atomic enforced;
static _Atomic bool nothing_is_allowed;

/* A child of vfork that has a filter of its own. It runs in the memory of its parent's thread. */
static __thread long muted_pid __attribute__((tls_model("initial-exec")));

/* By this thread, which it therefore does not bind. */
static __thread const struct sr_filter *not_yet_installed
    __attribute__((tls_model("initial-exec")));

bool sr_filter_has_muted_child(void)
{
    if (muted_pid && sr_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0) != muted_pid)
        muted_pid = 0;
    return muted_pid;
}

static bool load(struct machine *machine, struct sock_filter step, uint32_t *into)
{
    switch (BPF_MODE(step.code)) {
    case BPF_ABS:
        if (step.k > machine->known_size - sizeof *into)
            return false;
        memcpy(into, (const char *)machine->call + step.k, sizeof *into);
        return true;
    case BPF_LEN:
        *into = sizeof *machine->call;
        return true;
    case BPF_MEM:
        *into = machine->cells[step.k % BPF_MEMWORDS];
        return true;
    default:
        *into = step.k;
        return BPF_MODE(step.code) == BPF_IMM;
    }
}

static bool compute(uint32_t *a, unsigned operation, uint32_t b)
{
    switch (operation) {
    /* clang-format off */
    case BPF_ADD: *a += b; return true;
    case BPF_SUB: *a -= b; return true;
    case BPF_MUL: *a *= b; return true;
    case BPF_DIV: *a /= b ?: 1; return b;
    case BPF_AND: *a &= b; return true;
    case BPF_OR:  *a |= b; return true;
    case BPF_XOR: *a ^= b; return true;
    case BPF_LSH: *a <<= b % 32; return b < 32;
    case BPF_RSH: *a >>= b % 32; return b < 32;
    case BPF_NEG: *a = -*a; return true;
    default: return false;
        /* clang-format on */
    }
}

static uint32_t steps_to_skip(struct sock_filter step, uint32_t a, uint32_t b)
{
    switch (BPF_OP(step.code)) {
    case BPF_JEQ:
        return a == b ? step.jt : step.jf;
    case BPF_JGT:
        return a > b ? step.jt : step.jf;
    case BPF_JGE:
        return a >= b ? step.jt : step.jf;
    case BPF_JSET:
        return a & b ? step.jt : step.jf;
    default:
        return step.k;
    }
}

static bool run(const struct sock_filter *steps, size_t count, const struct seccomp_data *call,
                size_t known_size)
{
    struct machine machine = {.call = call, .known_size = known_size};
    bool ok = true;
    for (uint64_t at = 0; ok && at < count; at++) {
        struct sock_filter step = steps[at];
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
        case BPF_LDX:
            ok = load(&machine, step, BPF_CLASS(step.code) == BPF_LD ? &machine.a : &machine.x);
            break;
        case BPF_ST:
        case BPF_STX:
            machine.cells[step.k % BPF_MEMWORDS] =
                BPF_CLASS(step.code) == BPF_ST ? machine.a : machine.x;
            break;
        case BPF_ALU:
            ok = compute(&machine.a, BPF_OP(step.code), operand);
            break;
        case BPF_JMP:
            at += steps_to_skip(step, machine.a, operand);
            break;
        case BPF_RET:
            return ((BPF_RVAL(step.code) == BPF_A ? machine.a : step.k) &
                    SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ALLOW;
        default:
            if (BPF_MISCOP(step.code) == BPF_TAX)
                machine.x = machine.a;
            else
                machine.a = machine.x;
        }
    }
    return false;
}

struct sr_filter *sr_filter_copy(const struct sock_fprog *program)
{
    size_t size = program ? program->len * sizeof *program->filter : 0;
    struct sr_filter *filter = program ? sr_memory_take(sizeof *filter + size) : NULL;
    if (!filter)
        return &allows_nothing;
    filter->count = program->len;
    memcpy(filter->steps, program->filter, size);
    return filter;
}

bool sr_filter_allows(const struct sr_filter *filter, const int *numbers)
{
    for (size_t i = 0; numbers[i] >= 0; i++)
        if (!run(filter->steps, filter->count,
                 &(struct seccomp_data){.nr = numbers[i], .arch = SR_SECCOMP_ARCH}, NUMBER_SIZE))
            return false;
    return true;
}

uint32_t sr_filters_enforced(void)
{
    uint32_t count = nothing_is_allowed;
    for (const struct sr_filter *filter = enforced; filter; filter = filter->next)
        count++;
    return count;
}

bool sr_filters_allow(const int *numbers)
{
    if (sr_filter_has_muted_child())
        return false;
    for (const struct sr_filter *filter = enforced; filter; filter = filter->next)
        if (!filter->is_withdrawn && !sr_filter_allows(filter, numbers))
            return false;
    return !nothing_is_allowed;
}

/* A filter that asks where a call comes from learns of this library, if not of the instruction. */
static bool allows_call(const long call[7])
{
    if (sr_filter_has_muted_child())
        return call[0] == SYS_getpid;
    struct seccomp_data data = {(int)call[0], SR_SECCOMP_ARCH, (uintptr_t)allows_call, {0}};
    memcpy(data.args, call + 1, sizeof data.args);
    for (const struct sr_filter *filter = enforced; filter; filter = filter->next)
        if (!filter->is_withdrawn && filter != not_yet_installed &&
            !run(filter->steps, filter->count, &data, sizeof data))
            return false;
    return !nothing_is_allowed || not_yet_installed == &allows_nothing;
}

void sr_filter_enforce(struct sr_filter *filter, void (*before_binding_caller)(void))
{
    muted_pid = 0;
    not_yet_installed = nothing_is_allowed ? NULL : filter;
    if (filter == &allows_nothing) {
        nothing_is_allowed = true;
    } else {
        filter->next = enforced;
        while (!atomic_compare_exchange_weak(&enforced, &filter->next, filter))
            continue;
    }
    sr_call_guard = allows_call;
    if (before_binding_caller)
        before_binding_caller();
    not_yet_installed = NULL;
}

bool sr_filter_mute_child(const struct sock_fprog *program)
{
    struct seccomp_data call = {.nr = SYS_getpid, .arch = SR_SECCOMP_ARCH};
    if (!program || !run(program->filter, program->len, &call, NUMBER_SIZE))
        return false;
    muted_pid = sr_call(SYS_getpid);
    sr_call_guard = allows_call;
    return true;
}

void sr_filter_withdraw(struct sr_filter *filter)
{
    filter->is_withdrawn = true;
}
