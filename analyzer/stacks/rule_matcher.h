/* Applies the rules of one kind to frames, and caches the result for each location. */
#ifndef STACKREEL_ANALYZER_STACKS_RULE_MATCHER_H
#define STACKREEL_ANALYZER_STACKS_RULE_MATCHER_H

#include "analyzer/kinds.h"
#include "analyzer/stacks/frame.h"
#include "analyzer/stacks/rules.h"

struct cached_match {
    uint16_t traits; /* the frame's language and flags that it holds for; 0 if unset */
    uint8_t actions;
    bool depends_on_callee;
};

struct rule_matcher {
    char *kind;
    unsigned allowed_actions;
    REEL_ARRAY(const struct rule *) rules;
    REEL_ARRAY(struct cached_match) cache; /* by location id */
};

/* `rules` must outlive the matcher, and not change. */
void rule_matcher_init(struct rule_matcher *matcher, const struct rules *rules,
                       const struct kind *kind);
void rule_matcher_deinit(struct rule_matcher *matcher);

/* RULE_DROP, RULE_ROOT and RULE_PRUNE bits: none for a kept frame. `callee` is NULL at the leaf. */
unsigned rule_matcher_actions(struct rule_matcher *matcher, const struct frame *frame,
                              const struct frame *callee);

/* The first rule with this action that matches, or NULL. */
const struct rule *rule_matcher_reason(const struct rule_matcher *matcher, enum rule_action action,
                                       const struct frame *frame, const struct frame *callee);

bool rule_matcher_is_entry(const struct rule_matcher *matcher, const char *function);

#endif
