#include "recorder/host/signal_stack.h"

#include <sys/auxv.h>
#include <unistd.h>

int sr_real_sigaltstack(const stack_t *stack, stack_t *old)
{
    return (int)sr_syscall(SYS_sigaltstack, (long)stack, (long)old, 0, 0, 0, 0);
}

size_t sr_tick_frame_size(void)
{
    return (getauxval(AT_MINSIGSTKSZ) ?: SR_SIGNAL_FRAME_SIZE) + 512;
}

static bool map_stack(struct sr_thread *thread)
{
    size_t page_size = (size_t)getpagesize();
    uint8_t *guard = sr_map(page_size + SR_SIGNAL_STACK_SIZE);
    if (!guard)
        return false;
    mprotect(guard, page_size, PROT_NONE);
    thread->signal_stack = guard + page_size;
    return true;
}

bool sr_signal_stack_install(struct sr_thread *thread, ucontext_t *context)
{
    if (!thread->signal_stack && !map_stack(thread))
        return false;
    stack_t current = context ? context->uc_stack : (stack_t){0};
    if (!context && sr_real_sigaltstack(NULL, &current) != 0)
        return false;
    if (current.ss_size >= sr_tick_frame_size())
        return true;
    if (current.ss_size)
        thread->program_stack = current;
    stack_t ours = sr_signal_stack(thread);
    if (!context)
        return sr_real_sigaltstack(&ours, NULL) == 0;
    context->uc_stack = ours;
    return true;
}

void sr_signal_stack_remove(struct sr_thread *thread)
{
    stack_t current = {0};
    if (!thread->signal_stack || sr_real_sigaltstack(NULL, &current) != 0 ||
        current.ss_sp != thread->signal_stack)
        return;
    if (sr_real_sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0)
        thread->signal_stack = NULL; /* still in use, so no other thread may have it */
}
