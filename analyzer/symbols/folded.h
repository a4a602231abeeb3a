/* Compilers and linkers fold identical functions into one copy of the code. Each keeps its symbol,
 * but DWARF describes the code as one function's. Only the call can tell which one ran. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_FOLDED_H
#define STACKREEL_ANALYZER_SYMBOLS_FOLDED_H

#include "analyzer/symbols/call_target.h"

/* `frames` are those at `code`, and `entry` is the call or jump that led there, or zero. If the
 * code is folded, this puts in the function that `entry` names, or else marks the name as
 * uncertain. Returns whether the frames stay as they were. */
bool name_folded_function(struct code_address code, struct code_address entry,
                          source_frames *frames);

#endif
