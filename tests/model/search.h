/* What Spin calls. Its own state is only a digest of the execution so far: the threads and their
 * memory stay here, and are taken back to the depth from which it moves. */
#ifndef STACKREEL_TESTS_MODEL_SEARCH_H
#define STACKREEL_TESTS_MODEL_SEARCH_H

#include <stdint.h>

struct outcome {
    uint64_t digest;
    uint8_t move_count, has_failed;
};

/* Starts the scenario that MODEL_SCENARIO names. */
void search_start(void);

void search_move(unsigned depth, unsigned move);

/* Of the start, or the last move. A failure is also printed, with the moves that led to it. */
struct outcome search_outcome(void);

#endif
