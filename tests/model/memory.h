/* C11's memory, without the order that x86 adds.
 *
 * An atomic variable keeps all its stores, in modification order. A load may read any of them that
 * happens-before has not hidden from it, and a store may go in anywhere after those. That lets
 * stores pass stores, and loads pass loads and stores. For a store to pass a load, the thread
 * promises it: the others can read it at once, and the execution counts only if the promise is
 * kept.
 *
 * Sequential consistency is taken as acquire and release, which only allows more. Plain accesses
 * have their effect at once, and two that conflict without happens-before are a failure. */
#ifndef STACKREEL_TESTS_MODEL_MEMORY_H
#define STACKREEL_TESTS_MODEL_MEMORY_H

#include <stdint.h>

#include "tests/model/model.h"

enum operation {
    OP_LOAD,
    OP_STORE,
    OP_COMPARE_EXCHANGE,
    OP_ADD,
    OP_AND,
    OP_OR,
};

struct access {
    enum operation operation;
    void *address;
    size_t size;
    uint64_t operand, expected;
    bool acquires, releases, failure_acquires;
};

/* An access's place is the index of the store that it reads, or that it comes right after. */
unsigned memory_newest(const struct access *access);
bool memory_allows(unsigned thread, const struct access *access, unsigned place);
uint64_t memory_value(const struct access *access, unsigned place);
bool memory_would_store(const struct access *access, unsigned place);
void memory_perform(unsigned thread, const struct access *access, unsigned place);

/* Makes the access's store now, as the newest. A thread has one open promise at most. */
void memory_promise(unsigned thread, const struct access *access);
bool memory_has_promise(unsigned thread);

/* False if it races with an earlier access. */
bool memory_access_plainly(unsigned thread, const void *address, size_t size, bool is_store);

/* All that `ended` did happens before the thread's next access. */
void memory_join(unsigned thread, unsigned ended);

/* For what a thread's later course depends on, besides the stores that it reads. */
void memory_note(unsigned thread, uint64_t event);

/* Equal for executions that differ only in how their steps were interleaved. */
uint64_t memory_digest(void);

/* With no thread running: the variable itself always has its newest value. */
uint64_t memory_perform_alone(const struct access *access);

#endif
