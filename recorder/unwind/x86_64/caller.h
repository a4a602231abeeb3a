#ifndef STACKREEL_RECORDER_UNWIND_X86_64_CALLER_H
#define STACKREEL_RECORDER_UNWIND_X86_64_CALLER_H

#include <stdint.h>

/* Where a walk starts: a return address, and the stack and frame pointers after that return. */
struct sr_caller {
    uint64_t pc, sp, bp;
};

/* The caller of the function that this stands in, which must be neither inlined nor left by a tail
 * call before the walk. */
#define SR_CALLER()                                                                                \
    ((struct sr_caller){(uint64_t)__builtin_return_address(0),                                     \
                        (uint64_t)__builtin_frame_address(0) + 16,                                 \
                        *(uint64_t *)__builtin_frame_address(0)})

#endif
