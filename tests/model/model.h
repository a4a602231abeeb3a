/* For scenarios: a few threads that run the product's own code, in every way that memory.h allows.
 * All that they share or change must be in static variables, or on their own stacks. */
#ifndef STACKREEL_TESTS_MODEL_MODEL_H
#define STACKREEL_TESTS_MODEL_MODEL_H

#include <stdbool.h>
#include <stddef.h>

enum {
    MODEL_THREADS = 4
};

struct model_thread {
    void (*run)(void);
    void (*handler)(void); /* of one signal, which may come before any step */
    bool may_be_killed;    /* likewise */
};

struct scenario {
    const char *name;
    void (*set_up)(void);
    struct model_thread threads[MODEL_THREADS];
    void (*finish)(void); /* after all threads have ended */
};

/* Each list ends with an empty one. */
extern const struct scenario litmus_scenarios[], slot_scenarios[], rule_cache_scenarios[],
    live_set_scenarios[];

/* The steps are the atomic accesses, and for a kill or a signal also plain stores to this memory.
 */
void model_interrupt_stores(const void *start, size_t size);

/* The caller's index in `threads`. */
unsigned model_thread(void);

/* Returns once the thread has ended or been killed, as waitpid does. */
void model_join(unsigned thread);

void model_expect(bool condition, const char *otherwise);

/* Scenarios do more if MODEL_DEEP is 1. */
bool model_is_deep(void);

#endif
