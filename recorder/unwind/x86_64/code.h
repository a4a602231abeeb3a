/* What machine code says about frames that have no call frame information. */
#ifndef STACKREEL_RECORDER_UNWIND_X86_64_CODE_H
#define STACKREEL_RECORDER_UNWIND_X86_64_CODE_H

#include "recorder/unwind/cfi.h"

/* Whether `pc` can be a return address. */
bool sr_code_follows_call(const struct sr_memory *memory, uint64_t pc);

/* Where the direct call that returns to `pc` goes, or 0. */
uint64_t sr_code_call_target(const struct sr_memory *memory, uint64_t pc);

/* The end of the first direct call of `target`, or of the first PC-relative reference to it, in
 * the code after address `from`; or 0. */
uint64_t sr_code_find_call(const struct sr_section *code, uint64_t from, uint64_t target);
uint64_t sr_code_find_reference(const struct sr_section *code, uint64_t from, uint64_t target);

/* Recognizes the code that signal handlers and makecontext's functions return to. */
bool sr_code_trampoline_row(const struct sr_memory *memory, uint64_t pc, struct sr_row *row);

/* Recognizes a new thread's first instructions, which glibc's tables leave out. */
bool sr_code_starts_thread(const struct sr_memory *memory, const struct sr_registers *registers);

void sr_code_frame_pointer_row(struct sr_row *row);

/* Follows the code from `pc` to where it leaves its function, and adds up what it does to the stack
 * on the way. It knows the plain instructions of start-up code, PLT entries and stubs. */
bool sr_code_row_from_exit(const struct sr_memory *memory, uint64_t pc, struct sr_row *row);

#endif
