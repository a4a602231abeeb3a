/* Restores the frames that tail calls took off the stack.
 *
 * The call before a return address names the function that was called. If another one is found
 * running there, the first left by a jump. Its frame, and those of any functions between, come back
 * only if the tail calls in DWARF allow one sequence of functions from the one to the other. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_TAIL_CALLS_H
#define STACKREEL_ANALYZER_SYMBOLS_TAIL_CALLS_H

#include "analyzer/symbols/call_target.h"

struct tail_query {
    struct code_address call;   /* a return address minus 1 */
    struct code_address callee; /* anywhere in the function found running */
    bool is_call_borrowed;      /* DWARF describes it for a function folded with the real caller */

    /* At the leaf, the callee is one of the recorder's entry points, which this knows by name. */
    bool (*is_entry)(void *context, const char *function);
    void *context;

    /* Where else the called function may be, if not in the caller's or the callee's binary. */
    struct binary *const *others;
    size_t other_count;
};

enum tail_result {
    TAIL_NONE,
    TAIL_NEVER, /* none with any callee, as the function called makes no tail call */
    TAIL_RESTORED,
    TAIL_LOST,
    TAIL_ELSEWHERE, /* the function called is in none of the binaries given */
};

/* Whether the function that is called there is known. If not, nothing can be restored. */
bool call_has_known_target(struct code_address call);

/* Appends the restored frames, innermost first. If there are any, `last_jump` becomes the tail call
 * that reached the callee, or zero where that is not sure. */
enum tail_result tail_calls_restore(const struct tail_query *query, source_frames *frames,
                                    struct code_address *last_jump);

#endif
