/* Where in a function the jump to its trampoline goes.
 *
 * A thread may go on from any instruction at any later time, as when a signal's handler returns. So
 * only one instruction is replaced, and all others stay where they are. If possible it is not the
 * first, where uprobes are set: the trampoline takes back what those before it have done. If none
 * is long enough, a short jump leads to an island, which is a jump in the padding nearby. */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_PATCH_SITES_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_PATCH_SITES_H

#include "recorder/unwind/image.h"

/* A zeroed one is none. */
struct sr_patch_site {
    struct sr_range bytes; /* that are overwritten */
    uint64_t island;       /* or 0 */
    uint64_t trampoline;
};

struct sr_patch_sites {
    const struct sr_image *image;
    struct sr_patch_site *items;
    size_t count;
    bool allows_islands;
};

/* False outside the image's code. */
bool sr_decode_in(const struct sr_image *image, uint64_t address,
                  struct sr_instruction *instruction);

/* What mprotect must be given to leave its code as it is. */
int sr_code_rights_of(const struct sr_image *image);

bool sr_is_padding_in(const struct sr_image *image, uint64_t start, uint64_t end);

/* `straight` reaches from the function's entry to the first target of a branch. The site is one of
 * `sites`, and shares no byte with the others. If there is none, the prologue is left empty. */
bool sr_patch_site_find(const struct sr_patch_sites *sites, struct sr_range straight,
                        struct sr_patch_site *site, struct sr_prologue *prologue);

/* The fallback, only for a function that no thread can be in: its first bytes, however many
 * instructions they hold. False if another site has one of them, or calls must land there. */
bool sr_patch_site_take_entry(const struct sr_patch_sites *sites, uint64_t entry,
                              struct sr_patch_site *site);

/* Writes the jumps of those in the range. `bytes` is the code of that range, or a copy of it. */
void sr_patch_sites_write(const struct sr_patch_sites *sites, struct sr_range range,
                          uint8_t *bytes);

#endif
