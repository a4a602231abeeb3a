/* A raw stack, with all that the five steps need to know about it. */
#ifndef STACKREEL_ANALYZER_STACKS_STACK_REQUEST_H
#define STACKREEL_ANALYZER_STACKS_STACK_REQUEST_H

#include "analyzer/model.h"

/* What a stack's PCs stand for. */
enum pc_style {
    PC_PHYSICAL, /* one a machine frame: a return address, unless it is `exact` */
    PC_ADJUSTED, /* the same, but the source has subtracted 1 where needed, as in pprof */
    PC_GO,       /* gc Go's text: a return address for each logical frame, without wrappers */
    PC_GCCGO,    /* gccgo's text: a return address repeated for each of its logical frames */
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
    const struct named_frame *names; /* NULL, or one for each frame of `stack` */
};

#endif
