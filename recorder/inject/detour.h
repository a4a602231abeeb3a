/* The tracer's side of a detour (common/arch/arch.h). After each of its requests to the kernel, the
 * thread is either where it was or on a path that leads back there by itself. */
#ifndef STACKREEL_RECORDER_INJECT_DETOUR_H
#define STACKREEL_RECORDER_INJECT_DETOUR_H

#include "recorder/inject/program.h"
#include "recorder/inject/tracee.h"

struct detour {
    struct tracee *tracee;
    uint64_t code;
    uint64_t address; /* of the struct sr_detour */
    struct user_regs_struct original;
    uint64_t own_mask;
    bool was_in_call;
    uint64_t scratch, scratch_used;
    int64_t deadline_ns;
    bool is_ready; /* for a call; once it is not, the functions below do nothing */
    bool is_done;
};

#define DETOUR_FIELD(detour, field) ((detour)->address + offsetof(struct sr_detour, field))

/* False, with the thread as it was, if its stack has no room or the process has begun an exec. */
bool detour_begin(struct detour *detour, struct tracee *tracee, const struct program *program);

/* These return the function's result, or 0 if the thread is lost. The first has the thread store it
 * at `result_address`, with no moment between at which the tracer's death could matter. */
uint64_t detour_call_into(struct detour *detour, uint64_t result_address, uint64_t function,
                          const uint64_t arguments[6]);
#define detour_call(detour, function, ...)                                                         \
    detour_call_into(detour, (detour)->scratch, function, (const uint64_t[6]){__VA_ARGS__})

void detour_write(struct detour *detour, uint64_t address, const void *bytes, size_t size);
void detour_read(struct detour *detour, uint64_t address, void *bytes, size_t size);

/* Returns the address of a copy that lasts until the end. */
uint64_t detour_copy(struct detour *detour, const void *bytes, size_t size);

/* Leaves the thread to be released. */
void detour_end(struct detour *detour);

#endif
