/* Hands each input of an analysis to the reader of its type. */
#ifndef STACKREEL_ANALYZER_INPUT_INPUTS_H
#define STACKREEL_ANALYZER_INPUT_INPUTS_H

#include "analyzer/store/writer.h"

struct inputs {
    const struct analysis *analysis;
    bool without_frames;
    struct resolver *resolver;
    struct store_writer *writer;
    bool has_raw_stacks; /* set if some input is no database, so that the rules were run */
};

/* Gives `warn` sentences from malloc. */
bool inputs_add_all(struct inputs *inputs, void (*warn)(void *context, char *text), void *context,
                    struct reel_error *error);

#endif
