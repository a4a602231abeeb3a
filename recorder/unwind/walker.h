/* A walker's state, shared by the quick walk (quick.c) and the full one (local.c). */
#ifndef STACKREEL_RECORDER_UNWIND_WALKER_H
#define STACKREEL_RECORDER_UNWIND_WALKER_H

#include "recorder/unwind/local.h"
#include "recorder/unwind/modules.h"
#include "recorder/unwind/step.h"

enum {
    SR_MEMO_FRAMES = 192
};

struct sr_memo_frame {
    uint64_t pc, sp;
    uint64_t fp_address; /* where its frame pointer is kept */
};

/* What a frame's step depended on besides its PC. */
struct sr_memo_condition {
    uint32_t frame;
    bool is_stamp; /* of a module that can be unloaded; else the value is the frame pointer */
    uint64_t value;
};

/* The previous walk. */
struct sr_memo {
    uint64_t stamp;
    uint64_t first_fp;
    uint32_t count; /* the frame after these has no `pc` */
    uint32_t condition_count;
    struct sr_memo_frame frames[SR_MEMO_FRAMES + 1];
    struct sr_memo_condition conditions[2 * SR_MEMO_FRAMES];
    uint16_t pc_distances[SR_MEMO_FRAMES + 1]; /* below each `sp`; only with a link register */
};

struct sr_walker {
    struct sr_readable readable;
    struct sr_position position;
    struct sr_memory memory;
    struct sr_memo memo;
    struct sr_modules modules;
    struct sr_row row;
    struct sr_cfi_scratch scratch;
};

/* Appends frames while packed rules suffice, from a position at a return address with a known frame
 * pointer. True at the root. Otherwise the position is that of the first frame not appended. */
bool sr_walk_quickly(struct sr_walker *walker, struct sr_trace *trace);

/* Appends the first frame, which was interrupted, if a packed rule suffices. */
void sr_step_leaf_quickly(struct sr_walker *walker, struct sr_trace *trace);

static inline uint64_t sr_walker_load_pc(const struct sr_walker *walker, uint64_t address)
{
    return sr_strip_signature(&walker->memory, sr_load(address));
}

/* Sets walker->row. `module` may be NULL. */
static inline bool sr_walker_find_row(struct sr_walker *walker, const struct sr_module *module,
                                      uint64_t pc, bool exact)
{
    struct sr_cfi cfi;
    bool has_cfi = module && sr_module_cfi(module, &cfi);
    return sr_find_row(has_cfi ? &cfi : NULL, 0, pc, exact, &walker->memory, &walker->scratch,
                       &walker->row);
}

#endif
