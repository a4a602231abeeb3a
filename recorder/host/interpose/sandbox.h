/* The program's own seccomp filters. Before one is installed, the recorder gives up whatever needs
 * a call that it forbids. */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_SANDBOX_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_SANDBOX_H

#include <stdbool.h>

/* The program's seccomp call through `syscall`. Failure is -errno. */
long sr_seccomp_call(unsigned operation, unsigned flags, void *argument);

/* Whether a program that inherits this one's filters can be preloaded. */
bool sr_sandbox_lets_programs_join(void);

#endif
