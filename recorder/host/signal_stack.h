/* Each sampled thread gets a signal stack, so that a tick needs no room on a small thread's or a
 * fiber's own. One that the program installs takes its place. */
#ifndef STACKREEL_RECORDER_HOST_SIGNAL_STACK_H
#define STACKREEL_RECORDER_HOST_SIGNAL_STACK_H

#include "recorder/host/thread.h"

/* The kernel's sigaltstack. Returns 0 or -errno. */
int sr_real_sigaltstack(const stack_t *stack, stack_t *old);

/* Installs ours unless the program has one that a tick fits on. In a signal handler pass its
 * context, from which the kernel restores the stack. */
bool sr_signal_stack_install(struct sr_thread *thread, ucontext_t *context);
void sr_signal_stack_remove(struct sr_thread *thread);

static inline stack_t sr_signal_stack(const struct sr_thread *thread)
{
    return (stack_t){.ss_sp = thread->signal_stack, .ss_size = SR_SIGNAL_STACK_SIZE};
}

void sr_signal_stack_init(void);

/* Of a stack of the program's. A tight one may have no room for a tick on top of a handler. */
bool sr_signal_stack_fits_tick(size_t size);
bool sr_signal_stack_is_tight(size_t size);

#endif
