/* Puts a snapshot's stacks into the form that the resolver takes. */
#ifndef STACKREEL_ANALYZER_INPUT_IMPORT_STACK_BUILDER_H
#define STACKREEL_ANALYZER_INPUT_IMPORT_STACK_BUILDER_H

#include "analyzer/input/import/layout.h"
#include "analyzer/stacks/resolver.h"

struct stack_builder {
    const struct snapshot *snapshot;
    const struct layout *layout;
    enum pc_style style;
    uint32_t cut_depth; /* the source's limit, if some stack has reached it; else 0 */

    /* Of the last stack: */
    bool has_bare_address;    /* a frame has neither a name nor a module */
    bool has_unchecked_name;  /* a frame is named by a file that may be of another build */
    bool has_doubtful_repeat; /* a name stands twice, for recursion or for an inlined call */

    struct reel_stack stack;
    REEL_ARRAY(struct reel_frame) frames;
    REEL_ARRAY(struct reel_frame *) pointers;
    REEL_ARRAY(struct named_frame) names;
};

void stack_builder_init(const struct snapshot *snapshot, const struct layout *layout,
                        struct stack_builder *builder);
void stack_builder_deinit(struct stack_builder *builder);

/* The result lasts until the next call. */
struct stack_request stack_builder_request(struct stack_builder *builder,
                                           const struct snapshot_sample *sample,
                                           const struct kind *kind);

#endif
