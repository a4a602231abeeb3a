#include "recorder/sources/slots/execs.h"

#include <stdlib.h>
#include <string.h>

struct history {
    int64_t attempted_ns, joined_ns;
    struct unfollowed_program program;
};

struct settling {
    struct execs *execs;
    int64_t before_ns;
};

static struct history *history_of(struct execs *execs, uint32_t pid)
{
    uint64_t key = reel_hash_word(pid);
    struct history *history = (struct history *)reel_table_find(&execs->by_pid, key);
    history = history ?: reel_table_add_new(&execs->by_pid, key, sizeof *history);
    return journal_check_memory(execs->journal, history) ? history : NULL;
}

void execs_attempted(struct execs *execs, uint32_t pid, int64_t time_ns,
                     struct exec_outlook outlook, const char *path)
{
    execs->has_attempts = true;
    struct history *history = history_of(execs, pid);
    if (!history)
        return;
    free(history->program.path);
    history->program = (struct unfollowed_program){strdup(path), outlook};
    history->attempted_ns = time_ns;
}

void execs_failed(struct execs *execs, uint32_t pid)
{
    execs_attempted(execs, pid, 0, (struct exec_outlook){0}, "");
}

void execs_joined(struct execs *execs, uint32_t pid, int64_t time_ns)
{
    struct history *history = history_of(execs, pid);
    if (history)
        history->joined_ns = time_ns;
}

/* Takes the program's path if it keeps it. */
static void add_unfollowed(struct execs *execs, struct unfollowed_program *program)
{
    execs->unfollowed_count++;
    if (!program->path || execs->named_count == MOST_NAMED_PROGRAMS)
        return;
    for (unsigned i = 0; i < execs->named_count; i++)
        if (execs->named[i].outlook.obstacle == program->outlook.obstacle &&
            strcmp(execs->named[i].path, program->path) == 0)
            return;
    execs->named[execs->named_count++] = *program;
    program->path = NULL;
}

static bool settle_if_old(uintptr_t item, void *context)
{
    const struct settling *settling = context;
    struct history *history = (struct history *)item;
    if (history->attempted_ns >= settling->before_ns || history->joined_ns >= settling->before_ns)
        return true;
    struct execs *execs = settling->execs;
    if (history->attempted_ns > history->joined_ns)
        add_unfollowed(execs, &history->program);
    free(history->program.path);
    free(history);
    return false;
}

uint64_t execs_settle(struct execs *execs, int64_t time_ns)
{
    uint64_t before = execs->unfollowed_count;
    reel_table_filter(&execs->by_pid, settle_if_old, &(struct settling){execs, time_ns});
    return execs->unfollowed_count - before;
}

void execs_deinit(struct execs *execs)
{
    execs_settle(execs, INT64_MAX);
    reel_table_deinit(&execs->by_pid);
    while (execs->named_count)
        free(execs->named[--execs->named_count].path);
}
