/* Instructions that make an event cheaper. */
#ifndef STACKREEL_RECORDER_HOST_X86_64_PROCESSOR_H
#define STACKREEL_RECORDER_HOST_X86_64_PROCESSOR_H

#include <stdint.h>

/* About a microsecond. */
#define SR_MOMENT_CYCLES 2500

/* Less than half the cost of the clock, and it does not wait for earlier instructions. */
static inline uint64_t sr_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

static inline void sr_prefetch_to_write(const void *address)
{
    __asm__("prefetchw (%0)" : : "r"(address));
}

#endif
