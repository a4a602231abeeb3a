/* What the tick handler needs of the processor. */
#ifndef STACKREEL_RECORDER_HOST_X86_64_CONTEXT_H
#define STACKREEL_RECORDER_HOST_X86_64_CONTEXT_H

/* The symbol version of the C library's first condition variables, and of today's. */
#define SR_OLD_COND_VERSION "GLIBC_2.2.5"
#define SR_COND_VERSION "GLIBC_2.3.2"

/* Calls `function` with the stack pointer at `top`, which is aligned to 16. */
void sr_call_on_stack(void *argument, void (*function)(void *argument), void *top);

#endif
