/* Turns raw stacks into logical ones: expand, fix up, skip, prune, merge.
 *
 * One resolver serves all inputs, so each binary is read once and each of its addresses is looked
 * up once. It keeps no pointer into what it is given, and what it returns lives until it is
 * destroyed. It does not remember raw stacks: the caller caches by (stack, skip, kind), where a
 * kind of wall time includes its state and reason. */
#ifndef STACKREEL_ANALYZER_STACKS_RESOLVER_H
#define STACKREEL_ANALYZER_STACKS_RESOLVER_H

#include <stdio.h>

#include "analyzer/stacks/stack.h"
#include "common/error.h"

struct resolver;

struct resolution {
    const struct logical_stack *stack;
    unsigned losses; /* a bit, 1 << stack_loss, for each */
    bool is_idle;    /* a blocked thread waits for work there, by the rules */
};

/* Fails on a bad rules file, or a --debug-dir, --sysroot or --binary that is not there. `options`
 * must outlive the resolver. */
struct resolver *resolver_create(const struct symbol_options *options, struct reel_error *error);
void resolver_destroy(struct resolver *resolver);

struct resolution resolver_resolve(struct resolver *resolver, const struct stack_request *request);

/* For a wait's stack: the kind that it shows the wait to be of, or NULL. */
const struct kind *resolver_wait_kind(struct resolver *resolver,
                                      const struct stack_request *request);

const struct rules *resolver_rules(const struct resolver *resolver);

/* The rules on libraries that a store keeps: adopted ones, then the user's. From malloc. */
stored_rules resolver_library_rules(const struct resolver *resolver);

struct function_home resolver_function_home(const struct resolver *resolver,
                                            const struct location *location);

/* These take in what another analysis made, so that it merges with the rest; only step 5 is run.
 * Ids in what they are given are not used, but for those of the frames' locations. */
const struct module *resolver_adopt_module(struct resolver *resolver, const struct module *module);
const struct location *resolver_adopt_location(struct resolver *resolver,
                                               const struct location *location,
                                               struct function_home home);
const struct logical_stack *resolver_adopt_stack(struct resolver *resolver,
                                                 const struct stack_frame *frames, uint32_t depth,
                                                 enum reel_ending ending);
void resolver_adopt_rule(struct resolver *resolver, struct stored_rule rule);

/* Everything made so far, by id. */
size_t resolver_stack_count(const struct resolver *resolver);
const struct logical_stack *resolver_stack(const struct resolver *resolver, size_t id);
size_t resolver_location_count(const struct resolver *resolver);
const struct location *resolver_location(const struct resolver *resolver, size_t id);
size_t resolver_module_count(const struct resolver *resolver);
const struct module *resolver_module(const struct resolver *resolver, size_t id);

/* Frees the other stacks. resolver_stack then gives NULL for their ids, until new stacks take
 * those. The second function counts the stacks that there are. */
void resolver_keep_stacks(struct resolver *resolver, const bool *is_kept);
size_t resolver_distinct_stacks(const struct resolver *resolver);

/* For `analyze --explain`: prints the raw PCs and what each step does to them, below a heading that
 * the caller has printed. Adds no stack. */
void resolver_explain(struct resolver *resolver, const struct stack_request *request, FILE *out);

/* Gives `warn` a sentence, from malloc, for each of the user's rules that has done nothing. */
void resolver_check_rules(const struct resolver *resolver, void (*warn)(void *context, char *text),
                          void *context);

struct module_weight {
    const struct module *module;
    double self, total;
};

/* The samples in each module and below it. A zeroed one is empty; free its `modules.items`. */
struct module_weights {
    REEL_ARRAY(struct module_weight) modules; /* by id */
    double sum;
};

/* `samples` has a number for each stack id. */
void resolver_weigh_modules(const struct resolver *resolver, const double *samples,
                            struct module_weights *weights);

/* Lists the modules that lack debug information, by their share of the profile, and says how to get
 * it; prints nothing if there is none. */
void report_modules(const struct module_weights *weights, FILE *out);

#endif
