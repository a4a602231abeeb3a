/* Logical stacks: what the five steps make of raw ones. */
#ifndef STACKREEL_ANALYZER_STACKS_STACK_H
#define STACKREEL_ANALYZER_STACKS_STACK_H

#include "analyzer/symbols/module.h"
#include "format/model.h"

/* A place in the source. Equal ones are one object, and so are equal strings in them. */
struct location {
    uint32_t id;          /* counts from 0; not every location ends up in a stack */
    uint32_t function_id; /* counts from 0, by name alone */
    uint32_t line;        /* 0 if unknown */
    const char *function; /* never empty: "libz.so.1+0x1a2b" or "0x7f00..." without a symbol */
    const char *file;     /* "" if unknown */
    const struct module *module; /* NULL for generated code */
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

#endif
