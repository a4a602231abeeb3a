/* When an allocation fails inside libdw or libelf, they crash, or answer as if the binary had less
 * debug information, which would make stacks wrong without a word. So the command stands between
 * all libraries and the allocator. */
#ifndef STACKREEL_CLI_STRICT_MEMORY_H
#define STACKREEL_CLI_STRICT_MEMORY_H

/* From now on, running out of memory anywhere ends the command through out_of_memory(). */
void cli_end_when_memory_runs_out(void);

#endif
