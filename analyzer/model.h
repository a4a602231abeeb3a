/* The plain values that pass between the analyzer and its callers. */
#ifndef STACKREEL_ANALYZER_MODEL_H
#define STACKREEL_ANALYZER_MODEL_H

#include "format/model.h"

/* What a window of time selects of a kind. */
enum kind_shape {
    KIND_FLOW,     /* the events that happened in it */
    KIND_DURATION, /* the part of each event that lies in it */
    KIND_LEVEL,    /* what existed at its end */
    KIND_PEAK,     /* what existed when the level was highest in it */
};

/* Code asks a kind's sampling and shape. Its name proves nothing: a program chooses its own. */
struct kind {
    const char *name;
    const char *unit;
    enum reel_sampling sampling;
    enum kind_shape shape;
    int64_t period; /* of sampling, in the kind's unit; 0 if unknown or not sampled */
};

#endif
