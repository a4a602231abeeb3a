/* Fix-up and prune rules, as read from their files. schema/default.rules explains the syntax. */
#ifndef STACKREEL_ANALYZER_STACKS_RULES_H
#define STACKREEL_ANALYZER_STACKS_RULES_H

#include "common/array.h"
#include "common/text/text.h"

enum {
    RULES_MAX_PATTERNS = 20000, /* in all files together */
    RULES_MAX_PATTERN = 4096,   /* bytes */
};

enum rule_action {
    RULE_DROP = 1,
    RULE_ROOT = 2,
    RULE_PRUNE = 4,
    RULE_KEEP = 8,
    RULE_ENTRY = 16,
};

/* In the order in which they are tested: the cheap ones first. */
enum rule_field {
    FIELD_KIND,
    FIELD_LANGUAGE,
    FIELD_IS,
    FIELD_FUNCTION,
    FIELD_MODULE,
    FIELD_FILE,
    FIELD_CALLEE,
    FIELD_COUNT,
};

struct pattern {
    char *text;
    size_t literal_size; /* of its start, up to the first wildcard */
};

/* It matches if each field that has patterns matches one of them. */
struct rule {
    enum rule_action action;
    REEL_ARRAY(struct pattern) patterns[FIELD_COUNT];
    char *place; /* "FILE:LINE" */
};

/* A zeroed set is empty. */
struct rules {
    REEL_ARRAY(struct rule) list;
    size_t pattern_count;
    size_t default_count; /* how many of the list are the defaults */
};

/* Each appends to the set. */
bool rules_parse(struct rules *rules, const char *name, const void *bytes, size_t size,
                 struct reel_error *error);
bool rules_load(struct rules *rules, const char *path, struct reel_error *error);
bool rules_load_defaults(struct rules *rules, struct reel_error *error);
void rules_deinit(struct rules *rules);

/* True also if the rule has no pattern for that field. */
bool rule_field_matches(const struct rule *rule, enum rule_field field, const char *value);

#endif
