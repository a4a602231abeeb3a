#include "recorder/host/pending_ticks.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "recorder/host/tick_signal.h"

struct pending_tick {
    int timer;
    bool is_listed; /* its thread is in the list that is being read */
};

static void note_thread(struct reel_table *timers, int tid)
{
    uint64_t key = reel_hash_word((uint64_t)tid);
    struct pending_tick *tick = (struct pending_tick *)reel_table_find(timers, key);
    if (!tick) {
        if (!(tick = reel_table_add_new(timers, key, sizeof *tick)))
            return;
        tick->timer = sr_timer_create_once(tid);
    }
    tick->is_listed = true;
}

static bool keep_if_listed(uintptr_t item, void *context)
{
    (void)context;
    struct pending_tick *tick = (struct pending_tick *)item;
    if (tick->is_listed)
        return true;
    sr_timer_delete(tick->timer);
    free(tick);
    return false;
}

static void delete_unlisted(struct reel_table *timers)
{
    reel_table_filter(timers, keep_if_listed, NULL);
    REEL_TABLE_FOR_EACH (struct pending_tick, tick, timers)
        tick->is_listed = false;
}

void sr_pending_ticks_update(struct reel_table *timers)
{
    /* Without interposers, nothing else tells of the program's new handlers. */
    if (!sr_session.interposed) {
        sr_tick_signal_take(SR_TIMER_SIGNAL);
        sr_tick_signal_review();
    }
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return;
    int own_tid = gettid();
    for (struct dirent *entry; (entry = readdir(threads));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && tid != own_tid)
            note_thread(timers, tid);
    }
    closedir(threads);
    delete_unlisted(timers);
}

void sr_pending_ticks_cancel(struct reel_table *timers)
{
    delete_unlisted(timers);
    reel_table_deinit(timers);
}
