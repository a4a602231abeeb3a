#include "analyzer/stacks/resolver.h"

#include "analyzer/stacks/expand.h"
#include "analyzer/stacks/explain.h"
#include "analyzer/stacks/idle.h"
#include "analyzer/stacks/steps.h"
#include "analyzer/stacks/wait_kinds.h"
#include "analyzer/symbols/debuginfod.h"
#include "common/memory.h"

struct resolver {
    struct rules rules;
    REEL_ARRAY(struct rule_matcher *) matchers; /* one for each kind and state */
    struct expansion expansion;
    struct stack_set stacks;
    stored_rules adopted_rules;
};

struct resolver *resolver_create(const struct symbol_options *options, struct reel_error *error)
{
    debuginfod_configure();
    struct resolver *resolver = must_alloc(1, sizeof *resolver);
    expansion_init(&resolver->expansion, &options->paths);
    bool ok =
        search_paths_check(&options->paths, error) && rules_load_defaults(&resolver->rules, error);
    for (size_t i = 0; ok && i < options->rule_files.count; i++)
        ok = rules_load(&resolver->rules, options->rule_files.items[i], error);
    if (ok)
        return resolver;
    resolver_destroy(resolver);
    return NULL;
}

void resolver_destroy(struct resolver *resolver)
{
    if (!resolver)
        return;
    for (size_t i = 0; i < resolver->matchers.count; i++) {
        rule_matcher_deinit(resolver->matchers.items[i]);
        free(resolver->matchers.items[i]);
    }
    free(resolver->matchers.items);
    free(resolver->adopted_rules.items);
    rules_deinit(&resolver->rules);
    expansion_deinit(&resolver->expansion);
    stack_set_deinit(&resolver->stacks);
    free(resolver);
}

static struct rule_matcher *matcher_for(struct resolver *resolver,
                                        const struct stack_request *request)
{
    const struct kind *kind = &request->kind;
    for (size_t i = 0; i < resolver->matchers.count; i++)
        if (strcmp(resolver->matchers.items[i]->kind, kind->name) == 0 &&
            resolver->matchers.items[i]->state == request->state)
            return resolver->matchers.items[i];
    struct rule_matcher *matcher = must_alloc(1, sizeof *matcher);
    rule_matcher_init(matcher, &resolver->rules, kind, request->state);
    array_push(&resolver->matchers, matcher);
    return matcher;
}

static unsigned losses_in_names(const struct frame_span *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (stack->frames[i].flags & FRAME_UNCERTAIN)
            return 1u << STACK_LOSS_FOLDED_FUNCTION;
    return 0;
}

/* The order matters: a skip counts functions as the source shows them, so it can be applied only
 * when inlined frames are there and artifacts are gone. A stack that is explained is not merged. */
static struct resolution run_steps(struct resolver *resolver, const struct stack_request *request,
                                   struct explanation *explanation)
{
    struct rule_matcher *matcher = matcher_for(resolver, request);
    struct frame_span stack = step_expand(&resolver->expansion, request, matcher);
    explanation_note(explanation, STEP_EXPAND, &stack);

    step_fix_up(&stack, matcher);
    explanation_note(explanation, STEP_FIX_UP, &stack);

    const struct rule *verdict = NULL;
    if (request->state == REEL_STATE_BLOCKED)
        verdict = idle_rule_for(matcher, &stack, request->reason ?: "");
    if (explanation)
        explanation->idle_rule = verdict;

    unsigned losses = resolver->expansion.losses | step_skip(&stack, request->skip);
    explanation_note(explanation, STEP_SKIP, &stack);

    step_prune(&stack, matcher);
    explanation_note(explanation, STEP_PRUNE, &stack);

    losses |= losses_in_names(&stack);
    return (struct resolution){explanation ? NULL : step_merge(&resolver->stacks, &stack), losses,
                               verdict && verdict->action == RULE_IDLE};
}

struct resolution resolver_resolve(struct resolver *resolver, const struct stack_request *request)
{
    return run_steps(resolver, request, NULL);
}

const struct kind *resolver_wait_kind(struct resolver *resolver,
                                      const struct stack_request *request)
{
    struct frame_span stack =
        step_expand(&resolver->expansion, request, matcher_for(resolver, request));
    return wait_kind_of(&stack);
}

void resolver_explain(struct resolver *resolver, const struct stack_request *request, FILE *out)
{
    struct explanation explanation = {request, matcher_for(resolver, request), .frames = {0}};
    explanation_finish(&explanation, run_steps(resolver, request, &explanation).losses, out);
}

/* For each rule, its furthest use in any kind plus 1, or 0 if it is for no kind that was seen. */
static uint8_t *gather_uses(const struct resolver *resolver)
{
    uint8_t *uses = must_alloc(resolver->rules.list.count, sizeof *uses);
    for (size_t i = 0; i < resolver->matchers.count; i++) {
        const struct rule_matcher *matcher = resolver->matchers.items[i];
        for (size_t k = 0; k < matcher->rules.count; k++) {
            uint8_t *use = &uses[matcher->rules.items[k] - resolver->rules.list.items];
            if (*use <= matcher->uses[k])
                *use = (uint8_t)(matcher->uses[k] + 1);
        }
    }
    return uses;
}

void resolver_check_rules(const struct resolver *resolver, void (*warn)(void *context, char *text),
                          void *context)
{
    static const char *const faults[] = {
        [0] = "matches nothing: there are no events of its kind",
        [1 + RULE_UNMATCHED] = RULE_MATCHES_NO_FRAME,
        [1 + RULE_MATCHED_IN_VAIN] =
            "pruned nothing: it acts only at the leaf, and not on cpu; see 'drop'",
    };
    uint8_t *uses = gather_uses(resolver);
    size_t count = 0;
    for (size_t i = resolver->rules.default_count; i < resolver->rules.list.count; i++) {
        const struct rule *rule = &resolver->rules.list.items[i];
        if (!rule_is_for_libraries(rule) && uses[i] < REEL_COUNT_OF(faults) &&
            ++count <= RULES_MAX_WARNINGS)
            warn(context, must_format("%s: this rule %s", rule->place,
                                      rule_is_for_idleness(rule) ? "matches no blocked wall time"
                                                                 : faults[uses[i]]));
    }
    if (count > RULES_MAX_WARNINGS)
        warn(context, must_format("%zu more of the rules did nothing", count - RULES_MAX_WARNINGS));
    free(uses);
}

const struct rules *resolver_rules(const struct resolver *resolver)
{
    return &resolver->rules;
}

stored_rules resolver_library_rules(const struct resolver *resolver)
{
    stored_rules rules = {0};
    for (size_t i = 0; i < resolver->adopted_rules.count; i++)
        array_push(&rules, resolver->adopted_rules.items[i]);
    for (size_t i = 0; i < resolver->rules.list.count; i++) {
        const struct rule *rule = &resolver->rules.list.items[i];
        if (rule_is_for_libraries(rule))
            array_push(&rules, (struct stored_rule){rule->place, rule->text});
    }
    return rules;
}

struct function_home resolver_function_home(const struct resolver *resolver,
                                            const struct location *location)
{
    return locations_home(&resolver->expansion.locations, location);
}

const struct module *resolver_adopt_module(struct resolver *resolver, const struct module *module)
{
    return binaries_adopt(&resolver->expansion.binaries, module);
}

const struct location *resolver_adopt_location(struct resolver *resolver,
                                               const struct location *location,
                                               struct function_home home)
{
    struct interner *strings = &resolver->expansion.binaries.strings;
    struct source_frame source = {
        .function = intern_string(strings, location->function),
        .file = intern_string(strings, location->file),
        .home = home.file && *home.file ? intern_string(strings, home.file) : NULL,
        .module = location->module,
        .line = location->line,
        .is_unique = home.is_unique,
    };
    return locations_frame(&resolver->expansion.locations, &source).location;
}

const struct logical_stack *resolver_adopt_stack(struct resolver *resolver,
                                                 const struct stack_frame *frames, uint32_t depth,
                                                 enum reel_ending ending)
{
    struct expansion *expansion = &resolver->expansion;
    array_reserve(&expansion->frames, depth);
    for (uint32_t i = 0; i < depth; i++)
        expansion->frames.items[i] =
            (struct frame){resolver_location(resolver, frames[i].location),
                           .flags = (uint16_t)(frames[i].inlined ? FRAME_INLINED : 0)};
    return step_merge(&resolver->stacks,
                      &(struct frame_span){expansion->frames.items, depth, ending});
}

/* The last rule that matches decides, so of two equal ones the earlier can go. */
void resolver_adopt_rule(struct resolver *resolver, struct stored_rule rule)
{
    struct interner *strings = &resolver->expansion.binaries.strings;
    stored_rules *rules = &resolver->adopted_rules;
    rule =
        (struct stored_rule){intern_string(strings, rule.place), intern_string(strings, rule.text)};
    size_t kept = 0;
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].text != rule.text)
            rules->items[kept++] = rules->items[i];
    rules->count = kept;
    array_push(rules, rule);
}

void resolver_keep_stacks(struct resolver *resolver, const bool *is_kept)
{
    stack_set_keep(&resolver->stacks, is_kept);
}

size_t resolver_distinct_stacks(const struct resolver *resolver)
{
    return resolver->stacks.by_content.count;
}

size_t resolver_stack_count(const struct resolver *resolver)
{
    return resolver->stacks.list.count;
}

const struct logical_stack *resolver_stack(const struct resolver *resolver, size_t id)
{
    return resolver->stacks.list.items[id];
}

size_t resolver_location_count(const struct resolver *resolver)
{
    return resolver->expansion.locations.list.count;
}

const struct location *resolver_location(const struct resolver *resolver, size_t id)
{
    return resolver->expansion.locations.list.items[id];
}

size_t resolver_module_count(const struct resolver *resolver)
{
    return resolver->expansion.binaries.list.count;
}

const struct module *resolver_module(const struct resolver *resolver, size_t id)
{
    return &resolver->expansion.binaries.list.items[id]->module;
}
