/* Finds out why and where a thread of another process sleeps. Its stack is read while it does, so
 * the collector's own address spaces, which lag behind, are of no use here. */
#ifndef STACKREEL_RECORDER_SOURCES_WALL_PLACES_H
#define STACKREEL_RECORDER_SOURCES_WALL_PLACES_H

#include "recorder/sources/remote/kernel_frames.h"
#include "recorder/sources/remote/mappings.h"
#include "recorder/sources/remote/proc.h"
#include "recorder/sources/remote/python_frames.h"
#include "recorder/sources/wall/sighting.h"

enum {
    CACHED_CALLS = 1024,
    REMEMBERED_DEAD_ENDS = 61,
};

/* The code of one process. A zeroed one is yet to be read. */
struct live_code {
    struct address_space space;
    struct executable executable;
    uint64_t dead_ends[REMEMBERED_DEAD_ENDS]; /* where walks stop even with fresh mappings */
};

struct places {
    struct open_files open_files;
    struct kernel_frames *kernel; /* NULL unless they were asked for */
    struct remote_python *python; /* NULL with --no-python */
    struct reel_kind *running;    /* the pattern of the other kinds of wall time */
    struct reel_kind *by_call[CACHED_CALLS];
    struct remote_walk walk;
};

/* NULL when memory runs out. */
struct reel_kind *places_kind(struct places *places, enum reel_state state, const char *reason);

/* Fills in the place of a thread that was seen asleep. False if it has in truth ended. */
bool places_find(struct places *places, struct live_code *code, const struct proc_call *call,
                 struct sighting *sighting);

void live_code_deinit(struct live_code *code);

#endif
