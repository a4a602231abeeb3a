/* Whether a futex wait is for a lock. The call does not say, so this goes by the value that it
 * expects. The analyzer corrects it where it knows the caller's name (stacks/wait_kinds.h). */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_FUTEX_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_FUTEX_H

#include "recorder/common/messages.h"

enum wait_kind sr_futex_wait_kind(uintptr_t word, uint32_t expected);

#endif
