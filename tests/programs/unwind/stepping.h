/* Has a thread get SIGTRAP after each of its instructions. The program's handler for that signal
 * must end with continue_stepping, and be installed with handle_steps. */
#ifndef STACKREEL_TESTS_UNWIND_STEPPING_H
#define STACKREEL_TESTS_UNWIND_STEPPING_H

#include <signal.h>
#include <stdbool.h>

static inline void handle_steps(void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
    sigfillset(&action.sa_mask);
    sigaction(SIGTRAP, &action, NULL);
}

#ifdef __x86_64__

enum {
    TRAP_FLAG = 0x100
};

static inline void continue_stepping(ucontext_t *context, bool goes_on)
{
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = goes_on ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
}

static void set_trap_flag(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    continue_stepping(context, true);
}

static inline void begin_stepping(void)
{
    sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = set_trap_flag, .sa_flags = SA_SIGINFO},
              NULL);
    raise(SIGUSR2);
}

/* The kernel clears the trap flag for a handler. */
static inline void step_in_handler_too(void)
{
    raise(SIGUSR2);
}

#else
#include "tests/programs/unwind/stepping_tracer.h"
#endif

#endif
