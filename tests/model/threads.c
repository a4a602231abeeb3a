#include "tests/model/threads.h"

#include <ucontext.h>

#include "tests/model/undo.h"

enum {
    STACK_SIZE = 64 << 10,
    FRAME_MARGIN = 512, /* more than stop_before's own frame */
    NO_THREAD = MODEL_THREADS,
};

static struct thread {
    struct step step;
    uint64_t result;
    bool has_had_signal, must_handle_signal;
    char *stack_in_use;
    ucontext_t context;
} threads[MODEL_THREADS];

static _Alignas(16) char stacks[MODEL_THREADS][STACK_SIZE];
static const struct model_thread *definitions;
static unsigned running = NO_THREAD;
static ucontext_t search_context;
static const char *failure;

static const char *interruptible_start;
static size_t interruptible_size;

void model_interrupt_stores(const void *start, size_t size)
{
    interruptible_start = start;
    interruptible_size = size;
}

unsigned model_thread(void)
{
    return running;
}

void model_expect(bool condition, const char *otherwise)
{
    if (condition || failure)
        return;
    undo_save(&failure, sizeof failure);
    failure = otherwise;
}

const char *threads_failure(void)
{
    return failure;
}

static void run_to_end(void)
{
    definitions[running].run();
    threads[running].step.type = STEP_NONE;
}

static void resume(unsigned thread)
{
    running = thread;
    swapcontext(&search_context, &threads[thread].context);
    running = NO_THREAD;
}

static void start(unsigned thread)
{
    ucontext_t *context = &threads[thread].context;
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stacks[thread], .ss_size = STACK_SIZE};
    context->uc_link = &search_context;
    makecontext(context, run_to_end, 0);
    resume(thread);
}

void threads_start(const struct scenario *scenario)
{
    definitions = scenario->threads;
    for (unsigned thread = 0; thread < MODEL_THREADS && definitions[thread].run; thread++)
        start(thread);
}

const struct step *thread_next_step(unsigned thread)
{
    return &threads[thread].step;
}

bool thread_may_be_signalled(unsigned thread)
{
    return definitions[thread].handler && !threads[thread].has_had_signal;
}

static struct thread *save(unsigned number)
{
    struct thread *thread = &threads[number];
    undo_save(thread, sizeof *thread);
    undo_save(thread->stack_in_use, (size_t)(stacks[number] + STACK_SIZE - thread->stack_in_use));
    return thread;
}

void thread_take_step(unsigned number, unsigned place)
{
    struct thread *thread = save(number);
    if (thread->step.type == STEP_ATOMIC) {
        thread->result = memory_value(&thread->step.access, place);
        memory_perform(number, &thread->step.access, place);
    } else if (thread->step.type == STEP_JOIN) {
        memory_join(number, thread->step.awaited);
    } else {
        memory_note(number, (uintptr_t)thread->step.code);
    }
    resume(number);
}

void thread_signal(unsigned number)
{
    struct thread *thread = save(number);
    thread->has_had_signal = thread->must_handle_signal = true;
    memory_note(number, (uintptr_t)thread_signal);
    resume(number);
}

void thread_kill(unsigned number)
{
    save(number)->step.type = STEP_NONE;
    memory_note(number, (uintptr_t)thread_kill);
}

static __attribute__((noinline)) uint64_t stop_before(struct step step)
{
    struct thread *thread = &threads[running];
    for (;;) {
        thread->step = step;
        thread->stack_in_use = (char *)__builtin_frame_address(0) - FRAME_MARGIN;
        swapcontext(&thread->context, &search_context);
        if (!thread->must_handle_signal)
            return thread->result;
        thread->must_handle_signal = false;
        definitions[running].handler();
    }
}

void model_join(unsigned thread)
{
    stop_before((struct step){STEP_JOIN, .awaited = thread, .code = __builtin_return_address(0)});
}

uint64_t thread_access_atomically(struct access access, const void *code)
{
    return running == NO_THREAD ? memory_perform_alone(&access)
                                : stop_before((struct step){STEP_ATOMIC, access, .code = code});
}

static bool is_within(const void *address, const void *start, size_t size)
{
    return (uintptr_t)address - (uintptr_t)start < size;
}

void thread_access_plainly(void *address, size_t size, bool is_store, const void *code)
{
    extern char end[]; /* of the static variables; the search's own stack lies above it */
    if ((uintptr_t)address >= (uintptr_t)end || is_within(address, stacks, sizeof stacks))
        return;
    if (running != NO_THREAD) {
        if (is_store && is_within(address, interruptible_start, interruptible_size) &&
            (definitions[running].may_be_killed || thread_may_be_signalled(running)))
            stop_before((struct step){STEP_PLAIN_STORE, {OP_STORE, address, size}, .code = code});
        model_expect(memory_access_plainly(running, address, size, is_store), "data race");
    }
    if (is_store)
        undo_save(address, size);
}
