/* All that portable code may know of the processor. */
#ifndef STACKREEL_COMMON_ARCH_ARCH_H
#define STACKREEL_COMMON_ARCH_ARCH_H

#include "common/arch/x86_64/perf_registers.h"
#include "common/arch/x86_64/registers.h"
#include "common/arch/x86_64/syscall.h"

#endif
