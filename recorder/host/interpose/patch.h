/* Hooking functions that are called directly, by putting a jump among their first instructions. It
 * leads to a trampoline in memory near the module: the way to the hook, perhaps a test that most
 * calls pass, and a copy of the function as far as the jump.
 *
 * One doubt leaves the whole module unpatched. Patches stay for good. */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_PATCH_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_PATCH_H

#include <stdatomic.h>

#include "recorder/unwind/image.h"
#include "recorder/unwind/moved_code.h"

/* What the hook is given. */
struct sr_patch {
    uint64_t function;
    const char *name_if_at_entry;        /* NULL unless the function's first byte was replaced */
    uint64_t jump;                       /* where the one to the trampoline is */
    void *original;                      /* does what the function did; NULL if it was left alone */
    _Atomic uint32_t gate, nested_count; /* for the hook and its test; they start as 0 */
};

struct sr_patch_target {
    struct sr_range code;
    const char *name;
    const void *hook; /* NULL for a part that the compiler has split off, which is only read */
    /* If not NULL, writes a test after which the function runs without its hook. */
    void (*assemble_test)(struct sr_assembly *assembly, struct sr_patch *patch, uint64_t to_hook);
};

struct sr_patches {
    void *memory;
    size_t size, count;
    struct sr_patch *items;
    struct sr_moved_code moved;
};

enum sr_patching {
    SR_PATCHED,
    SR_PATCHED_IN_PART, /* the kernel failed on the way */
    SR_PATCH_FORBIDDEN, /* by the kernel, or for lack of memory within a jump's reach */
    SR_PATCH_REMAPPED,  /* it is running, and its pages cannot be mapped again as they are */
    SR_PATCH_UNSAFE,    /* for the function that `culprit` names */
    SR_PATCH_TOO_LATE,  /* likewise, but only because it may be running */
};

struct sr_patch_request {
    const struct sr_image *image;
    const char *path;
    const struct sr_patch_target *targets;
    size_t count;
    bool is_running; /* threads may be in the functions, or enter them meanwhile */
    /* A trampoline that has a test then holds more of its function, which spares the jump back.
     * That is wrong for code that knows its own address, as restartable sequences do. */
    bool copies_fast_paths;
};

enum sr_patching sr_patch(const struct sr_patch_request *request, struct sr_patches *patches,
                          const char **culprit);

/* False if the module has been unloaded, and perhaps loaded again. */
bool sr_patches_are_in_place(const struct sr_patches *patches);

/* Once the module has been unloaded. Zeroed patches are none. */
void sr_patches_release(struct sr_patches *patches);

#endif
