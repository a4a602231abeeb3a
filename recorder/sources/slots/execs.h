/* Finds programs that were started but never joined the recording, such as static ones. */
#ifndef STACKREEL_RECORDER_SOURCES_SLOTS_EXECS_H
#define STACKREEL_RECORDER_SOURCES_SLOTS_EXECS_H

#include "common/table.h"
#include "recorder/collector/journal.h"
#include "recorder/common/outlook.h"

enum {
    MOST_NAMED_PROGRAMS = 5
};

struct unfollowed_program {
    char *path;
    struct exec_outlook outlook;
};

struct execs {
    struct journal *journal;
    struct reel_table by_pid;
    bool has_attempts;
    uint64_t unfollowed_count;
    struct unfollowed_program named[MOST_NAMED_PROGRAMS]; /* the first that differ */
    unsigned named_count;
};

/* A spawn is reported by the parent, perhaps after the child has joined, so these compare times. */
void execs_attempted(struct execs *execs, uint32_t pid, int64_t time_ns,
                     struct exec_outlook outlook, const char *path);
void execs_failed(struct execs *execs, uint32_t pid);
void execs_joined(struct execs *execs, uint32_t pid, int64_t time_ns);

/* Forgets all that happened before `time_ns`. Returns how many of those execs were not followed. */
uint64_t execs_settle(struct execs *execs, int64_t time_ns);
void execs_deinit(struct execs *execs);

#endif
