#include "analyzer/stacks/expand.h"

#include "common/memory.h"
#include "common/text/strings.h"

static void note_distinct(struct expander *expander, struct binary *binary)
{
    for (size_t i = 0; i < expander->distinct.count; i++)
        if (expander->distinct.items[i] == binary)
            return;
    array_push(&expander->distinct, binary);
}

static void find_binaries(struct expander *expander, const struct reel_stack *stack)
{
    const struct reel_module *module = NULL;
    struct binary *binary = NULL;
    expander->binaries.count = expander->distinct.count = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        if (stack->frames[i]->module != module) {
            module = stack->frames[i]->module;
            binary = module ? binaries_get(&expander->sites.binaries, module) : NULL;
            if (binary)
                note_distinct(expander, binary);
        }
        array_push(&expander->binaries, binary);
    }
}

static void append(struct expander *expander, const struct frame *frames, size_t count,
                   size_t origin)
{
    array_reserve(&expander->frames, expander->frames.count + count);
    for (size_t i = 0; i < count; i++) {
        struct frame *frame = &expander->frames.items[expander->frames.count++];
        *frame = frames[i];
        frame->origin = (uint32_t)origin;
    }
}

static bool is_unnamed(const struct site *site)
{
    return site->frames[site->count - 1].flags & FRAME_UNNAMED;
}

static bool is_trampoline(const struct site *site)
{
    const char *function = site->frames[0].location->function;
    return strcmp(function, "__restore_rt") == 0 || strcmp(function, "__start_context") == 0;
}

static struct site *site_of(struct expander *expander, const struct stack_request *request,
                            size_t index)
{
    const struct reel_frame *raw = request->stack->frames[index];
    struct code_address code = {expander->binaries.items[index], raw->pc};
    if (code.binary) {
        bool is_return = !raw->exact && request->style != PC_ADJUSTED;
        code.address -= raw->module->bias + is_return;
    }
    struct site *site = sites_get(&expander->sites, code);
    if (code.binary && !raw->exact && is_unnamed(site)) {
        /* Other profilers do not mark the "return" to the first byte of a trampoline. */
        code.address++;
        struct site *next = sites_get(&expander->sites, code);
        site = is_trampoline(next) ? next : site;
    }
    expander->losses |= site->losses;
    return site;
}

static void append_named(struct expander *expander, const struct named_frame *named, size_t index)
{
    struct interner *strings = &expander->sites.binaries.strings;
    const struct binary *binary = expander->binaries.items[index];
    const char *file = named->file ? named->file : "";
    enum language language = has_suffix(file, ".go") || has_prefix(named->function, "runtime.") ||
                                     (has_suffix(file, ".s") && strchr(named->function, '.'))
                                 ? LANGUAGE_GO
                                 : LANGUAGE_C;
    struct source_frame source = {
        .function = symbol_is_mangled(named->function)
                        ? intern_and_free(strings, symbol_source_name(named->function, &language))
                        : intern_string(strings, named->function),
        .file = intern_string(strings, file),
        .module = binary ? &binary->module : NULL,
        .line = named->line,
        .language = (uint8_t)language,
        .flags = named->inlined ? FRAME_INLINED : 0,
    };
    struct frame frame = locations_frame(&expander->sites.locations, &source);
    append(expander, &frame, 1, index);
}

static bool is_c_library(const struct binary *binary)
{
    return binary && (binary->symtab.is_glibc || (binary->recorded.flags & REEL_MODULE_VDSO));
}

/* Marks the recorder's own work below one of its frames, down to any signal that interrupted it. It
 * calls the program's functions, and those it stands in for, through pointers. So its own is what
 * it calls directly in the C library, and whatever the C API calls. */
static void claim_for_recorder(struct expander *expander, const struct reel_stack *stack,
                               const struct site *call)
{
    for (size_t i = expander->frames.count; i-- > 0;) {
        struct frame *frame = &expander->frames.items[i];
        if (!call->is_in_api && !is_c_library(expander->binaries.items[frame->origin]))
            return;
        frame->flags |= FRAME_RECORDER;
        if (stack->frames[frame->origin]->exact && i > 0 && frame[-1].origin != frame->origin)
            return;
    }
}

static void append_call(struct expander *expander, const struct reel_stack *stack, size_t index,
                        struct site *call, const struct site *callee, struct rule_matcher *matcher)
{
    const struct link *link = sites_link(&expander->sites, call, callee, matcher,
                                         expander->distinct.items, expander->distinct.count);
    if (call->is_in_api || (call->has_known_target && (call->frames[0].flags & FRAME_RECORDER)))
        claim_for_recorder(expander, stack, call);
    else if (link)
        append(expander, link->frames, link->count, index);
    size_t innermost = expander->frames.count;
    append(expander, call->frames, call->count, index);
    if (link && link->result == TAIL_LOST)
        expander->frames.items[innermost].flags |= FRAME_LOST_CALLEE;
}

static bool append_if_named(struct expander *expander, const struct stack_request *request,
                            size_t index)
{
    const struct named_frame *named = request->names ? &request->names[index] : NULL;
    if (!named || !named->function || !*named->function)
        return false;
    append_named(expander, named, index);
    return true;
}

static void expand_physical(struct expander *expander, const struct stack_request *request,
                            struct rule_matcher *matcher)
{
    const struct site *callee = NULL;
    size_t callee_frame = 0;
    for (size_t i = 0; i < request->stack->depth; i++) {
        if (append_if_named(expander, request, i)) {
            callee = NULL;
            continue;
        }
        struct site *site = site_of(expander, request, i);
        bool is_return = request->style == PC_ADJUSTED ? i > 0 : !request->stack->frames[i]->exact;
        if (is_return && (callee || i == 0))
            append_call(expander, request->stack, i, site, callee, matcher);
        else
            append(expander, site->frames, site->count, i);
        /* For its caller, an interposer is the real function that it passed the call on to. */
        bool passes_on = callee && (site->frames[0].flags & FRAME_RECORDER) &&
                         !(expander->frames.items[callee_frame].flags & FRAME_RECORDER);
        if (!passes_on) {
            callee = site;
            callee_frame = expander->frames.count - 1;
        }
    }
}

/* The runtime gave a PC for each frame that it wants shown, unless it cut the stack short. */
static void expand_go(struct expander *expander, const struct stack_request *request)
{
    for (size_t i = 0; i < request->stack->depth; i++) {
        if (append_if_named(expander, request, i))
            continue;
        const struct site *site = site_of(expander, request, i);
        append(expander, site->frames, 1, i);
        for (size_t k = 1; i + 1 == request->stack->depth && k < site->count; k++)
            if (!(site->frames[k].flags & FRAME_WRAPPER) &&
                !has_suffix(site->frames[k].location->file, "<autogenerated>"))
                append(expander, &site->frames[k], 1, i);
    }
}

static bool is_artifact(struct rule_matcher *matcher, const struct frame *frame)
{
    return rule_matcher_actions(matcher, frame, NULL) & RULE_DROP;
}

/* A PC stands once for each of its frames that is no artifact. A short run at the leaf has lost its
 * inner frames to the runtime's skip. */
static void expand_gccgo(struct expander *expander, const struct stack_request *request,
                         struct rule_matcher *matcher)
{
    const struct reel_stack *stack = request->stack;
    for (size_t i = 0, run; i < stack->depth; i += run) {
        run = 1;
        if (append_if_named(expander, request, i))
            continue;
        while (i + run < stack->depth && stack->frames[i + run]->pc == stack->frames[i]->pc)
            run++;
        const struct site *site = site_of(expander, request, i);
        size_t shown = 0;
        for (size_t k = 0; k < site->count; k++)
            shown += !is_artifact(matcher, &site->frames[k]);
        shown = shown ? shown : 1;
        size_t first = 0;
        for (size_t skipped = i == 0 ? (shown - run % shown) % shown : 0; skipped > 0; first++)
            skipped -= !is_artifact(matcher, &site->frames[first]);
        for (size_t used = 0; used < run; used += shown, first = 0)
            append(expander, site->frames + first, site->count - first, i + used);
    }
}

struct frame_span step_expand(struct expander *expander, const struct stack_request *request,
                              struct rule_matcher *matcher)
{
    array_reserve(&expander->frames, 1);
    expander->frames.count = 0;
    expander->losses = 0;
    find_binaries(expander, request->stack);
    if (request->style == PC_GO)
        expand_go(expander, request);
    else if (request->style == PC_GCCGO)
        expand_gccgo(expander, request, matcher);
    else
        expand_physical(expander, request, matcher);
    return (struct frame_span){expander->frames.items, expander->frames.count,
                               request->stack->ending};
}

void expander_deinit(struct expander *expander)
{
    sites_deinit(&expander->sites);
    free(expander->binaries.items);
    free(expander->distinct.items);
    free(expander->frames.items);
}
