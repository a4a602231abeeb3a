/* Generated code has no tables, but runtimes can link its frames by frame records: the caller's
 * frame pointer, then the return address. Such an address need not follow a call, and the code at
 * it may be unreadable or about to be freed. So a chain is judged by where it leads. */
#ifndef STACKREEL_RECORDER_UNWIND_CHAIN_H
#define STACKREEL_RECORDER_UNWIND_CHAIN_H

#include "common/arch/unwinding.h"

enum {
    SR_LARGEST_GUESSED_FRAME = 1 << 20
};

struct sr_chain {
    uint64_t last_record; /* that was looked at */
    bool holds;           /* it rises through generated code to just after a call in a module */
};

struct sr_chain sr_chain_follow(const struct sr_memory *memory, uint64_t record);

/* A module that exports this function, v8::V8::GetVersion, is V8's. */
#define SR_V8_SYMBOL "_ZN2v82V810GetVersionEv"

/* Whether the code at `address`, with that record, is the frame through which C++ calls V8's
 * JavaScript. */
bool sr_chain_enters_v8(const struct sr_memory *memory, uint64_t address, uint64_t record);

#endif
