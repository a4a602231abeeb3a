/* Ways in which a logical stack may be inexact. They are counted for each event. */
#ifndef STACKREEL_ANALYZER_STACKS_LOSSES_H
#define STACKREEL_ANALYZER_STACKS_LOSSES_H

enum stack_loss {
    STACK_LOSS_SKIP_WITHOUT_INLINES, /* the skip passed over code that has no DWARF */
    STACK_LOSS_SKIP_OVER_TAIL_CALL,  /* it passed over a tail call that could not be restored */
    STACK_LOSS_BINARY_MISSING,
    STACK_LOSS_BINARY_REBUILT,
    STACK_LOSS_COUNT,
};

extern const struct stack_loss_text {
    const char *reason;  /* for the `losses` relation */
    const char *meaning; /* one sentence */
} stack_loss_texts[STACK_LOSS_COUNT];

#endif
