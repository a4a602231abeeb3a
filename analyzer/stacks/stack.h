/* Raw stacks as the five steps take them, and the logical stacks that they make of them. */
#ifndef STACKREEL_ANALYZER_STACKS_STACK_H
#define STACKREEL_ANALYZER_STACKS_STACK_H

#include "analyzer/symbols/module.h"
#include "format/model.h"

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
    bool leaf_is_call;     /* though it is exact, so its callee may have made tail calls */
    enum reel_state state; /* this and the next are those of wall time; else 0 and NULL */
    const char *reason;
};

/* A place in the source. Equal ones are one object, and so are equal strings in them. */
struct location {
    uint32_t id;          /* counts from 0; not every location ends up in a stack */
    uint32_t function_id; /* counts from 0, by name; static namesakes each have their own */
    uint32_t line;        /* 0 if unknown */
    enum origin origin;
    const char *function;   /* never empty: "libz.so.1+0x1a2b" or "0x7f00..." without a symbol */
    const char *plain_name; /* NULL, unless `function` has words added that say it is uncertain */
    const char *file;       /* "" if unknown */
    const struct module *module; /* NULL for generated code */
};

/* What tells a function from its namesakes. */
struct function_home {
    const char *file; /* that defines it; NULL or "" if unknown */
    bool is_unique;   /* a program can have only one of that name */
};

struct stack_frame {
    uint32_t location : 31; /* an id */
    uint32_t inlined : 1;   /* in any raw stack merged so far, so read it after the last one */
};

struct logical_stack {
    uint32_t id; /* counts from 0, in the order in which they were first returned */
    uint32_t depth;
    enum reel_ending ending;
    struct stack_frame frames[]; /* leaf first */
};

/* Ways in which a logical stack may be inexact. They are counted for each event. */
enum stack_loss {
    STACK_LOSS_SKIP_WITHOUT_INLINES, /* the skip passed over code that has no DWARF */
    STACK_LOSS_SKIP_OVER_TAIL_CALL,  /* it passed over a tail call that could not be restored */
    STACK_LOSS_BINARY_MISSING,
    STACK_LOSS_BINARY_REBUILT,
    STACK_LOSS_FOLDED_FUNCTION, /* a frame may be any of several identical functions */
    STACK_LOSS_WAIT_KIND_GUESSED,
    STACK_LOSS_PYTHON_LINE_UNKNOWN,
    STACK_LOSS_PYTHON_LINE_STALE,
    STACK_LOSS_COUNT,
};

extern const struct stack_loss_text {
    const char *reason;  /* for the `losses` relation */
    const char *meaning; /* one sentence */
} stack_loss_texts[STACK_LOSS_COUNT];

#endif
