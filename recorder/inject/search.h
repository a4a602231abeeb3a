/* Tries the threads of a process until one is at a safe point, and has that one load the library.
 */
#ifndef STACKREEL_RECORDER_INJECT_SEARCH_H
#define STACKREEL_RECORDER_INJECT_SEARCH_H

#include "recorder/collector/journal.h"
#include "recorder/common/contact.h"

/* A patience, for what shows without touching the process. */
#define SEARCH_ONLY_CHECKS 0

struct search {
    pid_t pid;
    const char *library;
    const struct contact *contact;
    struct journal *journal; /* only holds the modules; nothing is logged */
    int64_t patience_ns;
    int answer_pipe; /* the search ends when this has no reader */
};

struct search_answer {
    struct reel_error error; /* 0 on success; EALREADY if it is in this recording already */
    bool misses_own_events;
    bool exposed_other_threads; /* to ignored signals, while one was stopped; also on failure */
    unsigned cut_calls;         /* see stopping_may_have_cut; likewise */
};

/* For a process that blocks all signals, and exits afterwards: nothing is freed. The answer starts
 * zeroed. */
void search_and_load(const struct search *search, struct search_answer *answer);

#endif
