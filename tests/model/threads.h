/* A scenario's threads, as coroutines. Each stops before a step, until the search lets it go on. */
#ifndef STACKREEL_TESTS_MODEL_THREADS_H
#define STACKREEL_TESTS_MODEL_THREADS_H

#include "tests/model/memory.h"

enum step_type {
    STEP_NONE, /* the thread has ended */
    STEP_ATOMIC,
    STEP_PLAIN_STORE,
    STEP_JOIN,
};

struct step {
    enum step_type type;
    struct access access;
    unsigned awaited;
    const void *code; /* that takes it */
};

/* Runs each up to its first step. */
void threads_start(const struct scenario *scenario);

const struct step *thread_next_step(unsigned thread);
bool thread_may_be_signalled(unsigned thread);

/* These run it up to the step after. `place` is for an atomic access. */
void thread_take_step(unsigned thread, unsigned place);
void thread_signal(unsigned thread);

void thread_kill(unsigned thread);

/* The first of this execution, or NULL. */
const char *threads_failure(void);

/* For the running thread. The first returns the value that was read. */
uint64_t thread_access_atomically(struct access access, const void *code);
void thread_access_plainly(void *address, size_t size, bool is_store, const void *code);

#endif
