/* Unwinds a stack of another process: the copy that the kernel took with a sample, or the stack
 * itself of a thread that sleeps. */
#ifndef STACKREEL_RECORDER_SOURCES_REMOTE_WALK_H
#define STACKREEL_RECORDER_SOURCES_REMOTE_WALK_H

#include <linux/perf_event.h>

#include "recorder/collector/address_space.h"
#include "recorder/sources/remote/mapped_file.h"
#include "recorder/sources/remote/proc.h"
#include "recorder/unwind/step.h"

struct remote_sample {
    pid_t tid; /* 0 for a sample from a file: no process is read then */
    const struct address_space *space;
    struct sr_registers registers;
    struct cursor stack; /* from the stack pointer up */
    struct cursor chain; /* the return addresses that the kernel found by frame pointers */
    bool stack_is_cut;   /* the stack goes on beyond the copy */
    bool is_live;        /* there is no copy */
};

/* Reads the copy of the stack in a perf sample. */
static inline struct cursor stack_copy_read(struct cursor *body, bool *is_cut)
{
    uint64_t room = cursor_fixed(body, 8);
    struct cursor stack = cursor_take(body, room);
    uint64_t copied = room ? cursor_fixed(body, 8) : 0;
    *is_cut = copied == room;
    return cursor_take(&stack, copied);
}

/* Takes the addresses of a perf call chain up to its next marker. */
static inline struct cursor call_chain_take_part(struct cursor *chain)
{
    size_t size = 0;
    while (size < cursor_left(chain) &&
           cursor_fixed_at(*chain, size, 8) < (uint64_t)PERF_CONTEXT_MAX)
        size += 8;
    return cursor_take(chain, size);
}

enum {
    REMOTE_PAGE_SIZE = 4096, /* no page is smaller */
    REMOTE_CODE_SIZE = 512,
};

/* The part of another process's memory that was read last. */
struct remote_block {
    uint64_t address; /* 0 for none */
    uint8_t bytes[REMOTE_PAGE_SIZE];
};

/* What a search for a sleeping leaf's caller has made of one word on the stack. */
struct found_call {
    uint64_t key;
    bool follows_call, is_indirect;
    bool has_calls;       /* of the leaf, in the function that the word leads to */
    uint64_t height;      /* of the slot above the stack pointer, for which the rest holds */
    uint64_t pc;          /* that the leaf returns to, or 0 */
    uint64_t vague_start; /* of the caller, if it has several such calls; else 0 */
};

struct remote_walk {
    struct reel_frame *frames; /* leaf first */
    uint64_t *stack_pointers;  /* one for each frame */
    uint32_t capacity;
    uint32_t depth;
    enum reel_ending ending;
    bool outran_copy; /* why it ended early, if it did */
    bool met_unread_file;
    bool was_refused;            /* access to a live stack */
    const struct region *python; /* of the innermost frame in a CPython, or NULL */

    /* The rest is the state of a walk, shared with the steps in frames.h. */
    const struct remote_sample *sample;
    struct sr_position position;
    struct cursor chain;
    uint64_t chain_record; /* the frame record that holds the chain's first address */
    struct sr_memory memory;
    struct sr_row row;
    struct sr_cfi_scratch scratch;
    struct remote_block live_stack, generated_code;
    uint64_t vague_caller; /* a vague_start for the second frame */
#if SR_HAS_LINK_REGISTER
    struct found_call found_calls[256];
#endif
};

/* False when memory runs out. A zeroed walk may be given to the second. */
bool remote_walk_init(struct remote_walk *walk, uint32_t capacity);
void remote_walk_deinit(struct remote_walk *walk);

/* The bits of a return address in that process that are not the address. */
uint64_t remote_signature_mask(const struct address_space *space);

void remote_unwind(struct remote_walk *walk, const struct remote_sample *sample);

#endif
