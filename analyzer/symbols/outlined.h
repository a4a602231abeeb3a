/* A compiler outlines the body of a parallel region into a function that nobody wrote. That takes
 * the name of its parent, the function in whose source the region stands. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_OUTLINED_H
#define STACKREEL_ANALYZER_SYMBOLS_OUTLINED_H

#include "analyzer/symbols/binary.h"

/* As binary_symbolize, with regions named as their parents. */
void symbolize_in_parent(struct binary *binary, uint64_t address, source_frames *frames);

#endif
