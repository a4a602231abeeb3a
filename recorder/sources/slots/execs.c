#include "recorder/sources/slots/execs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct history {
    int64_t attempted_ns, joined_ns;
    char *path;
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

void execs_attempted(struct execs *execs, uint32_t pid, int64_t time_ns, const char *path)
{
    struct history *history = history_of(execs, pid);
    if (!history)
        return;
    free(history->path);
    history->path = strdup(path);
    history->attempted_ns = time_ns;
}

void execs_failed(struct execs *execs, uint32_t pid)
{
    execs_attempted(execs, pid, 0, "");
}

void execs_joined(struct execs *execs, uint32_t pid, int64_t time_ns)
{
    struct history *history = history_of(execs, pid);
    if (history)
        history->joined_ns = time_ns;
}

static bool settle_if_old(uintptr_t item, void *context)
{
    const struct settling *settling = context;
    struct history *history = (struct history *)item;
    if (history->attempted_ns >= settling->before_ns || history->joined_ns >= settling->before_ns)
        return true;
    struct execs *execs = settling->execs;
    if (history->attempted_ns > history->joined_ns && !execs->unfollowed_count++ && history->path)
        snprintf(execs->first_unfollowed, sizeof execs->first_unfollowed, "%s", history->path);
    free(history->path);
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
}
