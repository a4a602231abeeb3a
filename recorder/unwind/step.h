/* One step from a frame to its caller, with all registers. It serves the calling process and stacks
 * copied from another alike. */
#ifndef STACKREEL_RECORDER_UNWIND_STEP_H
#define STACKREEL_RECORDER_UNWIND_STEP_H

#include "recorder/unwind/cfi.h"
#include "recorder/unwind/chain.h"

/* Frames in a row that have no table. Their frame pointers are believed if a runtime made them. */
struct sr_run {
    uint64_t next_sp; /* of the frame after them */
    struct sr_chain chain;
    bool is_of_runtime;
    bool is_chained;  /* the last step was along a chain that holds */
    bool was_guessed; /* whatever else the run shows */
#if SR_HAS_LINK_REGISTER
    bool sp_is_least; /* the last step left a frame of unknown size: next_sp may be too low */
#endif
};

struct sr_position {
    struct sr_registers registers;
    bool exact;           /* the PC is not a return address */
    bool guessed;         /* some step rested on a guess, so the stack may lack frames */
    unsigned switches;    /* to a stack at a lower address */
    uint64_t stack_start; /* where the walk entered this stack */
    struct sr_run run;
};

enum sr_step {
    SR_STEPPED,
    SR_AT_ROOT,
    SR_STUCK,
};

/* The registers are set already. */
static inline void sr_position_begin(struct sr_position *position, bool exact)
{
    position->exact = exact;
    position->guessed = false;
    position->switches = 0;
    position->run.next_sp = 0;
    position->stack_start = position->registers.value[SR_SP];
}

/* An address within the instruction that the frame is executing. */
static inline uint64_t sr_position_address(const struct sr_position *position)
{
    return position->registers.value[SR_PC] - !position->exact;
}

/* Whether the frame was reached along a chain that holds, so that its code need not be read. */
static inline bool sr_position_is_chained(const struct sr_position *position)
{
    return position->run.next_sp == position->registers.value[SR_SP] && position->run.is_chained;
}

/* Whether the stack pointer is only known to be no lower than its value. */
static inline bool sr_position_lacks_sp(const struct sr_position *position)
{
#if SR_HAS_LINK_REGISTER
    return position->run.next_sp == position->registers.value[SR_SP] && position->run.sp_is_least;
#else
    (void)position;
    return false;
#endif
}

/* The row for a run-time PC, from tables whose addresses are `bias` lower or from a trampoline's
 * code. `cfi` may be NULL. */
bool sr_find_row(const struct sr_cfi *cfi, uint64_t bias, uint64_t pc, bool exact,
                 const struct sr_memory *memory, struct sr_cfi_scratch *scratch,
                 struct sr_row *row);

/* The position changes only with SR_STEPPED. */
enum sr_step sr_step(struct sr_position *position, const struct sr_row *row,
                     const struct sr_memory *memory);

/* For code that has no row. `entry` is where the process began, if that is in this module, or 0. */
enum sr_step sr_step_without_row(struct sr_position *position, bool in_module, uint64_t entry,
                                 const struct sr_memory *memory, struct sr_row *scratch);

#endif
