/* A stack on its way through the steps. */
#ifndef STACKREEL_ANALYZER_STACKS_FRAME_H
#define STACKREEL_ANALYZER_STACKS_FRAME_H

#include "analyzer/stacks/stack.h"
#include "analyzer/symbols/source_frame.h"

struct frame {
    const struct location *location;
    uint32_t raw_index; /* of the raw frame that it came from; steps 2 to 5 do not read it */
    uint8_t language;   /* enum language */
    uint16_t flags;     /* enum frame_flag */
};

/* Leaf first. A step narrows the span, or moves frames within it. */
struct frame_span {
    struct frame *frames;
    size_t count;
    enum reel_ending ending;
};

#endif
