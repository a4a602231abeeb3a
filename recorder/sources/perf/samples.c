#include "recorder/sources/perf/samples.h"

#include <string.h>
#include <sys/param.h>

/* A thread that ends before its first sample has no stack. Its time is shared among the ending
 * threads that have one, up to this many periods each; what piles up beyond that gets none. */
#define MOST_SHARED_PERIODS 3

static void log_sample(struct samples *samples, struct reel_thread *thread,
                       const struct early_sample *sample)
{
    struct journal *journal = samples->tasks->processes->journal;
    struct reel_event event = {.kind = samples->kind,
                               .time_ns = sample->time_ns,
                               .thread = thread,
                               .stack = sample->stack,
                               .value = sample->value};
    if (!event.kind || !event.thread || !event.stack) {
        journal_loss(journal, "attach_samples_lost", 1);
        return;
    }
    journal_event(journal, &event);
    samples->count++;
    samples->total_ns += event.value;
}

void samples_release(struct samples *samples, struct process *process)
{
    struct processes *processes = samples->tasks->processes;
    early_samples *early = tasks_early_samples(samples->tasks, process);
    if (early->count)
        processes_define(processes, process);
    for (size_t i = 0; i < early->count; i++) {
        const struct early_sample *sample = &early->items[i];
        struct reel_thread definition = {.process = process->definition, .name = sample->name};
        if (definition.process)
            definition.tid = sample->tid == (pid_t)process->pid ? definition.process->pid
                                                                : (uint32_t)sample->tid;
        struct reel_thread *thread =
            definition.process ? journal_define_thread(processes->journal, &definition) : NULL;
        log_sample(samples, thread, sample);
        reel_release(thread);
        reel_release(sample->stack);
    }
    early->count = 0;
}

static void charge(struct samples *samples, struct task *task, struct reel_stack *stack,
                   int64_t time_ns, int64_t value)
{
    struct early_sample sample = {task->tid, "", time_ns, value, stack};
    if (!process_is_tentative(task->process)) {
        samples_release(samples, task->process);
        log_sample(samples, task_definition(samples->tasks, task), &sample);
        return;
    }
    memcpy(sample.name, task->name, sizeof sample.name);
    if (journal_check_memory(
            samples->tasks->processes->journal,
            reel_array_push(tasks_early_samples(samples->tasks, task->process), sample)))
        reel_hold(stack);
}

void samples_add(struct samples *samples, struct task *task, struct reel_stack *stack,
                 int64_t time_ns)
{
    int64_t period_ns = samples->kind ? (int64_t)samples->kind->period : 0;
    charge(samples, task, stack, time_ns, period_ns);
    task->charged_ns += period_ns;
    reel_release(task->last_stack);
    task->last_stack = reel_hold(stack);
}

void samples_settle(struct samples *samples, struct task *task, int64_t time_ns)
{
    struct thread_note *note = task_note(task);
    if (!note || !note->cpu_ns || !samples->kind)
        return;
    int64_t period_ns = (int64_t)samples->kind->period, owed_ns = note->cpu_ns - task->charged_ns;
    task->charged_ns = note->cpu_ns;
    note->cpu_ns = 0;
    /* Each processor has a period of its own. More is owed only if samples were lost. */
    if (owed_ns > (int64_t)(samples->tasks->ring_count + 1) * period_ns)
        return;
    samples->unclaimed_ns += owed_ns;
    int64_t periods = samples->unclaimed_ns / period_ns;
    periods = task->last_stack ? MIN(periods, owed_ns / period_ns + MOST_SHARED_PERIODS)
                               : periods - MOST_SHARED_PERIODS;
    if (periods <= 0)
        return;
    struct reel_stack *stack = reel_hold(task->last_stack)
                                   ?: journal_define_stack(samples->tasks->processes->journal, NULL,
                                                           0, REEL_ENDING_UNWIND);
    charge(samples, task, stack, time_ns, periods * period_ns);
    samples->unclaimed_ns -= periods * period_ns;
    reel_release(stack);
}
