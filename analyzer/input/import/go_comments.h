/* The comments below a record of Go's text, which give its labels and name most of its frames. */
#ifndef STACKREEL_ANALYZER_INPUT_IMPORT_GO_COMMENTS_H
#define STACKREEL_ANALYZER_INPUT_IMPORT_GO_COMMENTS_H

#include "analyzer/input/import/snapshot.h"

struct go_comment {
    uint64_t address; /* the PC minus one */
    uint64_t entry;
    struct snapshot_line line;
};

/* The stack of the newest sample, while its comments are still being read. */
struct pending_stack {
    REEL_ARRAY(uint64_t) pcs;
    REEL_ARRAY(struct go_comment) comments;
    bool last_line_is_whole; /* it is a comment, and not the mere start of a frame's */
    bool has_earlier;        /* a stack with PCs came before it */
    bool has_earlier_bare;   /* and the comments of one did not reach its root */
};

/* Takes what follows the "#". A comment of any other form means nothing. */
void go_comment_read(struct snapshot *snapshot, struct pending_stack *stack, char *comment);

/* Whether the last stack of a file lacks the comments that Go writes down to the root. */
bool pending_stack_is_cut(const struct pending_stack *stack, bool ends_in_mid_line);

/* Gives the newest sample its frames, named where a comment fits, and empties the pending stack. */
void pending_stack_finish(struct snapshot *snapshot, struct pending_stack *stack);

#endif
