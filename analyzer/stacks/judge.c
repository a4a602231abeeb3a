#include "analyzer/stacks/judge.h"

#include "common/memory.h"

void judge_init(struct judge *judge, const struct rules *rules, const struct kind *kind)
{
    *judge = (struct judge){.kind = must_copy_text(kind->name),
                            .allowed_actions = RULE_DROP | RULE_ROOT};
    if (kind->sampling != REEL_SAMPLING_CPU) /* there, time in malloc is an answer */
        judge->allowed_actions |= RULE_PRUNE;
    for (size_t i = 0; i < rules->list.count; i++)
        if (rule_field_matches(&rules->list.items[i], FIELD_KIND, kind_source(kind)->name))
            array_push(&judge->rules, &rules->list.items[i]);
}

void judge_deinit(struct judge *judge)
{
    free(judge->kind);
    free(judge->rules.items);
    free(judge->verdicts.items);
}

static bool matches_frame(const struct rule *rule, const struct frame *frame)
{
    const struct location *location = frame->location;
    const char *is = frame->flags & FRAME_WRAPPER   ? "wrapper"
                     : frame->flags & FRAME_UNNAMED ? "unnamed"
                                                    : "";
    return rule->action != RULE_ENTRY &&
           rule_field_matches(rule, FIELD_LANGUAGE, language_name(frame->language)) &&
           rule_field_matches(rule, FIELD_IS, is) &&
           rule_field_matches(rule, FIELD_FUNCTION, location->function) &&
           rule_field_matches(rule, FIELD_MODULE, location->module ? location->module->path : "") &&
           rule_field_matches(rule, FIELD_FILE, location->file);
}

static bool asks_for_callee(const struct rule *rule)
{
    return rule->patterns[FIELD_CALLEE].count > 0;
}

static bool matches(const struct rule *rule, const struct frame *frame, const struct frame *callee)
{
    if (asks_for_callee(rule) &&
        !(callee && rule_field_matches(rule, FIELD_CALLEE, callee->location->function)))
        return false;
    return matches_frame(rule, frame);
}

static struct verdict make_verdict(const struct judge *judge, const struct frame *frame,
                                   uint16_t traits)
{
    struct verdict verdict = {.traits = traits};
    for (size_t i = 0; i < judge->rules.count; i++) {
        const struct rule *rule = judge->rules.items[i];
        if (!matches_frame(rule, frame))
            continue;
        if (asks_for_callee(rule))
            verdict.depends_on_callee = true;
        else
            verdict.actions |= (uint8_t)rule->action;
    }
    return verdict;
}

unsigned judge_frame(struct judge *judge, const struct frame *frame, const struct frame *callee)
{
    while (judge->verdicts.count <= frame->location->id)
        array_push(&judge->verdicts, (struct verdict){0});
    struct verdict *verdict = &judge->verdicts.items[frame->location->id];
    uint16_t traits =
        (uint16_t)((frame->language + 1) << 8 | (frame->flags & (FRAME_WRAPPER | FRAME_UNNAMED)));
    if (verdict->traits != traits)
        *verdict = make_verdict(judge, frame, traits);
    unsigned actions = verdict->actions;
    for (size_t i = 0; verdict->depends_on_callee && i < judge->rules.count; i++) {
        const struct rule *rule = judge->rules.items[i];
        if (asks_for_callee(rule) && matches(rule, frame, callee))
            actions |= rule->action;
    }
    return actions & RULE_KEEP ? 0 : actions & judge->allowed_actions;
}

const struct rule *judge_reason(const struct judge *judge, enum rule_action action,
                                const struct frame *frame, const struct frame *callee)
{
    for (size_t i = 0; i < judge->rules.count; i++)
        if (judge->rules.items[i]->action == action &&
            matches(judge->rules.items[i], frame, callee))
            return judge->rules.items[i];
    return NULL;
}

bool judge_is_entry(const struct judge *judge, const char *function)
{
    for (size_t i = 0; i < judge->rules.count; i++)
        if (judge->rules.items[i]->action == RULE_ENTRY &&
            rule_field_matches(judge->rules.items[i], FIELD_FUNCTION, function))
            return true;
    return false;
}
