/* Writes a stored recording again, with the calls that its log or its import made. */
#ifndef STACKREEL_ANALYZER_INPUT_REPLAY_H
#define STACKREEL_ANALYZER_INPUT_REPLAY_H

#include "analyzer/store/writer.h"

/* The profile has its stacks loaded, and `stack_ids` has the writer's id for each. A failure is
 * left in the store that it happened in. */
void replay_recording(const struct profile *profile, const struct recording *recording,
                      const uint32_t *stack_ids, struct store_writer *writer);

#endif
