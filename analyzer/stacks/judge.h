/* Applies the rules of one kind to frames, and remembers its verdict on each location. */
#ifndef STACKREEL_ANALYZER_STACKS_JUDGE_H
#define STACKREEL_ANALYZER_STACKS_JUDGE_H

#include "analyzer/kinds.h"
#include "analyzer/stacks/frame.h"
#include "analyzer/stacks/rules.h"

struct verdict {
    uint16_t traits; /* what else of the frame it was made for; 0 if not made yet */
    uint8_t actions;
    bool depends_on_callee;
};

struct judge {
    char *kind;
    unsigned allowed_actions;
    REEL_ARRAY(const struct rule *) rules;
    REEL_ARRAY(struct verdict) verdicts; /* by location id */
};

/* `rules` must outlive the judge, and not change. */
void judge_init(struct judge *judge, const struct rules *rules, const struct kind *kind);
void judge_deinit(struct judge *judge);

/* RULE_DROP, RULE_ROOT and RULE_PRUNE bits: none for a kept frame. `callee` is NULL at the leaf. */
unsigned judge_frame(struct judge *judge, const struct frame *frame, const struct frame *callee);

/* The first rule with this action that matches, or NULL. */
const struct rule *judge_reason(const struct judge *judge, enum rule_action action,
                                const struct frame *frame, const struct frame *callee);

bool judge_is_entry(const struct judge *judge, const char *function);

#endif
