/* Turns raw stacks into logical ones: expand, fix up, skip, prune, merge.
 *
 * One resolver serves all inputs, so each binary is read once and each of its addresses is looked
 * up once. It keeps no pointer into what it is given, and what it returns lives until it is
 * destroyed. It does not remember raw stacks: the caller caches by (stack, skip, kind). */
#ifndef STACKREEL_ANALYZER_STACKS_RESOLVER_H
#define STACKREEL_ANALYZER_STACKS_RESOLVER_H

#include <stdio.h>

#include "analyzer/model.h"
#include "analyzer/stacks/stack.h"
#include "common/error.h"

struct resolver;

struct resolver_options {
    struct search_paths paths;     /* must outlive the resolver */
    const char *const *rule_files; /* --rules, after the default rules */
    size_t rule_file_count;
};

/* What a stack's PCs stand for. */
enum pc_style {
    PC_PHYSICAL, /* one a machine frame: a return address, unless it is `exact` */
    PC_ADJUSTED, /* the same, but the source has subtracted 1 where needed, as in pprof */
    PC_GO,       /* gc Go's text: a return address for each logical frame, without wrappers */
    PC_GCCGO,    /* gccgo's text: a return address repeated for each of its logical frames */
};

enum applied_step {
    APPLIED_FIX_UP = 1,
    APPLIED_PRUNE = 2,
};

/* A frame that an input names itself. */
struct named_frame {
    const char *function; /* NULL or "": resolve the PC. A mangled name is demangled. */
    const char *file;     /* may be NULL */
    uint32_t line;
    bool inlined;
};

struct stack_request {
    const struct reel_stack *stack; /* its objects' ids are not used */
    struct kind kind;               /* chooses the prune rules */
    uint32_t skip;
    enum pc_style style;
    unsigned applied;                /* applied_step bits: what the source has done already */
    const struct named_frame *names; /* NULL, or one for each frame of `stack` */
};

/* Ways in which a result may be inexact. Count them for each event. */
enum stack_loss {
    STACK_LOSS_SKIP_WITHOUT_INLINES, /* the skip passed over code that has no DWARF */
    STACK_LOSS_SKIP_OVER_TAIL_CALL,  /* it passed over a tail call that could not be restored */
    STACK_LOSS_BINARY_MISSING,
    STACK_LOSS_BINARY_REBUILT,
    STACK_LOSS_COUNT,
};

const char *stack_loss_reason(enum stack_loss loss); /* for the `losses` relation */
const char *stack_loss_meaning(const char *reason);  /* one sentence; NULL if not one of these */

struct resolution {
    const struct logical_stack *stack;
    unsigned losses; /* a bit, 1 << stack_loss, for each */
};

/* Fails on a bad rules file, or a --debug-dir, --sysroot or --binary that is not there. */
struct resolver *resolver_create(const struct resolver_options *options, struct reel_error *error);
void resolver_destroy(struct resolver *resolver);

struct resolution resolver_resolve(struct resolver *resolver, const struct stack_request *request);

/* Everything made so far, by id. */
size_t resolver_stack_count(const struct resolver *resolver);
const struct logical_stack *resolver_stack(const struct resolver *resolver, size_t id);
size_t resolver_location_count(const struct resolver *resolver);
const struct location *resolver_location(const struct resolver *resolver, size_t id);
size_t resolver_module_count(const struct resolver *resolver);
const struct module *resolver_module(const struct resolver *resolver, size_t id);

/* For `analyze --explain`: prints the raw PCs and what each step does to them, below a heading that
 * the caller has printed. Adds no stack. */
void resolver_explain(struct resolver *resolver, const struct stack_request *request, FILE *out);

/* Lists the modules that lack debug information, by their share of the profile, and says how to get
 * it; prints nothing if there is none. `weights` has a number of samples for each stack id. */
void resolver_report_modules(const struct resolver *resolver, const double *weights, FILE *out);

#endif
