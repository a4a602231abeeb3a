#include "recorder/host/signal_stack.h"

#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

#include "recorder/host/memory.h"
#include "recorder/host/relay.h"

enum {
    TICK_ROOM = 2048,         /* what a tick takes beyond its frame */
    GUARD_ADVICE = 102,       /* MADV_GUARD_INSTALL, from Linux 6.13 on: it splits no mapping */
    MOST_GUARD_MAPPINGS = 32, /* without it, each guard takes two of vm.max_map_count */
};

static size_t frame_size;

int sr_real_sigaltstack(const stack_t *stack, stack_t *old)
{
    return (int)sr_call(SYS_sigaltstack, (long)stack, (long)old);
}

void sr_signal_stack_init(void)
{
    frame_size = MAX(getauxval(AT_MINSIGSTKSZ) ?: SR_SIGNAL_FRAME_SIZE, TICK_ROOM);
}

/* Room for a tick, and for two of the program's signals until the relay has postponed them. */
bool sr_signal_stack_fits_tick(size_t size)
{
    return size >= 4 * frame_size;
}

bool sr_signal_stack_is_tight(size_t size)
{
    return size < 4 * frame_size + (32 << 10);
}

static bool take_stack(struct sr_thread *thread)
{
    static _Atomic unsigned stack_count;
    long page_size = getpagesize();
    uint8_t *guard = sr_memory_take((size_t)page_size + SR_SIGNAL_STACK_SIZE);
    if (!guard)
        return false;
    if (sr_call(SYS_madvise, (long)guard, page_size, GUARD_ADVICE) != 0 &&
        stack_count++ < MOST_GUARD_MAPPINGS)
        sr_call(SYS_mprotect, (long)guard, page_size, PROT_NONE);
    thread->signal_stack = guard + page_size;
    return true;
}

bool sr_signal_stack_install(struct sr_thread *thread, ucontext_t *context)
{
    if (!thread->signal_stack && !take_stack(thread))
        return false;
    stack_t current = context ? context->uc_stack : (stack_t){0};
    if (!context && sr_real_sigaltstack(NULL, &current) != 0)
        return false;
    if (sr_signal_stack_fits_tick(current.ss_size)) {
        if (sr_signal_stack_is_tight(current.ss_size))
            sr_relay_shield_handlers();
        return true;
    }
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
