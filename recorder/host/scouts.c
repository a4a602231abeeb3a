#include "recorder/host/scouts.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "recorder/host/cpu.h"

struct scout {
    int timer;
    bool thread_lives;
};

static void send_to(struct reel_table *scouts, int tid)
{
    uint64_t key = reel_hash_word((uint64_t)tid);
    struct scout *scout = (struct scout *)reel_table_find(scouts, key);
    if (!scout) {
        scout = malloc(sizeof *scout);
        if (!scout || !reel_table_add(scouts, key, (uintptr_t)scout)) {
            free(scout);
            return;
        }
        scout->timer = sr_cpu_timer_create(tid, 0);
    }
    scout->thread_lives = true;
}

static bool keep_if_seen(uintptr_t item, void *context)
{
    (void)context;
    struct scout *scout = (struct scout *)item;
    if (scout->thread_lives)
        return true;
    sr_cpu_timer_delete(scout->timer);
    free(scout);
    return false;
}

static void forget_sightings(struct reel_table *scouts)
{
    for (size_t i = 0; i < scouts->capacity; i++)
        if (scouts->entries[i].item)
            ((struct scout *)scouts->entries[i].item)->thread_lives = false;
}

void sr_scouts_send(struct reel_table *scouts)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return;
    forget_sightings(scouts);
    int own_tid = gettid();
    for (struct dirent *entry; (entry = readdir(threads));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && tid != own_tid)
            send_to(scouts, tid);
    }
    closedir(threads);
    reel_table_filter(scouts, keep_if_seen, NULL);
}

void sr_scouts_recall(struct reel_table *scouts)
{
    forget_sightings(scouts);
    reel_table_filter(scouts, keep_if_seen, NULL);
    reel_table_deinit(scouts);
}
