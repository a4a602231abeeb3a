#ifndef STACKREEL_RECORDER_UNWIND_EXPRESSION_H
#define STACKREEL_RECORDER_UNWIND_EXPRESSION_H

#include "common/arch/unwinding.h"

/* Evaluates the DWARF expression at `position` of a row's. `cfa`, unless NULL, starts the stack. */
bool sr_evaluate(const struct sr_row *row, int32_t position, const struct sr_registers *registers,
                 const struct sr_memory *memory, const uint64_t *cfa, uint64_t *result);

#endif
