/* Finds the module at an address, and has it announced.
 *
 * What is remembered about code is stored under a stamp. All modules that cannot be unloaded share
 * the recording's stamp, so their rules need no check. Any other module's stamp is a hash of its
 * place and identity, worked out again in each walk: whatever was remembered about a module that is
 * gone simply never matches again. No record has to be retired, so no lock is needed. */
#ifndef STACKREEL_RECORDER_UNWIND_MODULES_H
#define STACKREEL_RECORDER_UNWIND_MODULES_H

#include <stdatomic.h>

#include "recorder/unwind/path.h"

enum {
    SR_WALK_MODULES = 8
};

struct sr_module {
    struct sr_image image;
    const char *name;
    uint32_t flags;
    uint64_t stamp; /* 0 if it could not be announced: remember nothing about it */
};

/* The modules that a walker has met lately. */
struct sr_modules {
    uint64_t stamp; /* the recording's */
    unsigned count, next_evicted;
    unsigned checked; /* a bit for each module that this walk has found to be there */
    bool may_be_junk; /* so an address may lie in a library that is being unloaded */
    struct sr_module met[SR_WALK_MODULES];
    struct reel_module announcement;
    struct sr_path path;
};

extern _Atomic uint64_t sr_recording_stamp; /* sr_unwind_init changes it */

static inline void sr_modules_init(struct sr_modules *modules)
{
    modules->count = modules->next_evicted = 0;
}

static inline void sr_modules_begin_walk(struct sr_modules *modules)
{
    /* Acquire pairs with sr_unwind_init, so a new stamp comes with its recording's announcer. */
    modules->stamp = atomic_load_explicit(&sr_recording_stamp, memory_order_acquire);
    modules->checked = 0;
    modules->may_be_junk = false;
}

/* NULL if no module is there. The result lasts until the next call. */
const struct sr_module *sr_modules_find(struct sr_modules *modules, uint64_t address);

bool sr_module_cfi(const struct sr_module *module, struct sr_cfi *cfi);

/* Where the process began to run, if that is in this module; else 0. */
uint64_t sr_module_entry(const struct sr_module *module);

#endif
