/* Owns definitions and keeps one object for each distinct content. Every function copies what it
 * is given, and returns NULL only when memory runs out. */
#ifndef STACKREEL_FORMAT_CATALOG_H
#define STACKREEL_FORMAT_CATALOG_H

#include "format/model.h"

struct reel_catalog;

struct reel_catalog *reel_catalog_create(void);
void reel_catalog_destroy(struct reel_catalog *catalog);

struct reel_module *reel_catalog_module(struct reel_catalog *catalog,
                                        const struct reel_module *module);
struct reel_frame *reel_catalog_frame(struct reel_catalog *catalog, struct reel_module *module,
                                      uint64_t pc, bool exact);
struct reel_stack *reel_catalog_stack(struct reel_catalog *catalog, struct reel_frame **frames,
                                      uint32_t depth, enum reel_ending ending);
/* Hints that reel_catalog_stack will soon be called. The second takes what the first returned. */
uint64_t reel_catalog_prefetch_entry(const struct reel_catalog *catalog, struct reel_frame **frames,
                                     uint32_t depth, enum reel_ending ending);
void reel_catalog_prefetch_stack(const struct reel_catalog *catalog, uint64_t hash);
void reel_stack_prefetch(const struct reel_stack *stack); /* which may be NULL */

/* A process is identified by its serial alone. */
struct reel_process *reel_catalog_process(struct reel_catalog *catalog,
                                          const struct reel_process *process);
struct reel_thread *reel_catalog_thread(struct reel_catalog *catalog,
                                        const struct reel_thread *thread);
struct reel_kind *reel_catalog_kind(struct reel_catalog *catalog, const struct reel_kind *kind);

/* Counts the holders of a definition of any type, which may be NULL. reel_hold returns it. */
#define reel_hold(definition) ((__typeof__(definition))reel_count_holder(definition, 1))
#define reel_release(definition) ((void)reel_count_holder(definition, -1))

static inline void *reel_count_holder(void *definition, int change)
{
    if (definition)
        ((struct reel_object *)definition)->holders += (uint32_t)change;
    return definition;
}

/* A long recording must forget. A sweep frees every definition but the kinds, those that are held,
 * and those that they refer to. */
size_t reel_catalog_bytes(const struct reel_catalog *catalog);
void reel_catalog_sweep(struct reel_catalog *catalog);

#endif
