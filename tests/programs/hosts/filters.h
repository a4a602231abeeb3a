/* Seccomp filters that judge a call by its number. */
#ifndef STACKREEL_TESTS_FILTERS_H
#define STACKREEL_TESTS_FILTERS_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "common/arch/arch.h"
#include "tests/programs/hosts/observe.h"

#define END (-1)
#define CALLS(...) ((const int[]){__VA_ARGS__, END})

static struct sock_filter steps[128];
static struct sock_fprog filter = {0, steps};

static inline void add_step(unsigned short code, unsigned operand, unsigned char skip_if_not)
{
    steps[filter.len++] = (struct sock_filter)BPF_JUMP(code, operand, 0, skip_if_not);
}

static inline void make_filter(const int *calls, unsigned for_these, unsigned for_others)
{
    filter.len = 0;
    add_step(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0);
    for (; *calls != END; calls++) {
        add_step(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)*calls, 1);
        add_step(BPF_RET | BPF_K, for_these, 0);
    }
    add_step(BPF_RET | BPF_K, for_others, 0);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
}

static inline void install(unsigned flags)
{
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter) == 0);
}

/* Past the C library, and so past the recorder. */
static inline void install_unseen(const int *banned_calls, unsigned action)
{
    make_filter(banned_calls, action, SECCOMP_RET_ALLOW);
    CHECK(sr_syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&filter, 0, 0, 0) == 0);
}

#endif
