/* Frames of machine code in the process. Each PC becomes its chain of inlined functions, and
 * tail-called frames come back. A PC that is in no module is named by its address. */
#include "analyzer/stacks/origins/origin.h"
#include "analyzer/stacks/sites.h"
#include "common/text/strings.h"

#define VDSO_TRAMPOLINE "__kernel_rt_sigreturn"

static bool is_unnamed(const struct site *site)
{
    return site->frames[site->count - 1].flags & FRAME_UNNAMED;
}

static bool is_trampoline(const struct site *site)
{
    static const char *const names[] = {"__restore_rt", VDSO_TRAMPOLINE, "__start_context",
                                        "__startcontext"};
    for (size_t i = 0; i < REEL_COUNT_OF(names); i++)
        if (strcmp(site->frames[0].location->function, names[i]) == 0)
            return true;
    return false;
}

static struct site *site_of(struct sites *sites, struct expansion *expansion, size_t index)
{
    const struct stack_request *request = expansion->request;
    const struct reel_frame *raw = request->stack->frames[index];
    struct code_address code = {expansion->frame_binaries.items[index], raw->pc};
    if (code.binary) {
        bool is_return = !raw->exact && request->style != PC_ADJUSTED;
        code.address -= raw->module->bias + is_return;
    }
    struct site *site = sites_get(sites, code);
    if (code.binary && !raw->exact && is_unnamed(site)) {
        /* Other profilers do not mark the "return" to the first byte of a trampoline. */
        code.address++;
        struct site *next = sites_get(sites, code);
        site = is_trampoline(next) ? next : site;
    }
    expansion->losses |= site->losses;
    return site;
}

static bool is_vdso(const struct binary *binary)
{
    return binary && (binary->recorded.flags & REEL_MODULE_VDSO);
}

static bool is_c_library(const struct binary *binary)
{
    return is_vdso(binary) || (binary && binary->symtab.is_glibc);
}

/* Marks the frames below a call by the recorder that are the recorder's own work, down to any
 * signal that interrupted it. Below the C API that is all of them. Elsewhere the recorder reaches
 * the program's functions, and those that it wraps, only through pointers, so whatever it calls
 * directly in the C library is its own. So is the vDSO, of which it wraps nothing. */
static void claim_for_recorder(struct expansion *expansion, const struct site *call)
{
    const struct reel_stack *stack = expansion->request->stack;
    for (size_t i = expansion->frames.count; i-- > 0;) {
        struct frame *frame = &expansion->frames.items[i];
        if (frame_is_kernel(frame))
            return;
        if (!call->is_in_api && !is_c_library(expansion->frame_binaries.items[frame->raw_index]))
            return;
        frame->flags |= FRAME_RECORDER;
        if (stack->frames[frame->raw_index]->exact && i > 0 &&
            frame[-1].raw_index != frame->raw_index)
            return;
    }
}

static void append_by_name(struct expansion *expansion, size_t index, struct binary *binary,
                           const char *function, uint16_t flags)
{
    struct source_frame source = {
        .function = intern_string(&expansion->binaries.strings, function),
        .file = binary->no_file,
        .module = &binary->module,
        .flags = flags | FRAME_NO_INLINE_DATA,
    };
    struct frame frame = locations_frame(&expansion->locations, &source);
    expansion_append(expansion, &frame, 1, index);
}

/* The C library's sem_wait, pthread_join and system jump to functions that have no symbol unless
 * its debug package is installed. A wait is known by its call, so that is taken from the caller. */
static void restore_blocking_call(struct expansion *expansion, size_t index,
                                  const struct site *call, const struct site *callee)
{
    struct binary *library = callee->code.binary;
    if (!is_c_library(library) || !is_unnamed(callee) || call->code.binary == library)
        return;
    struct call_target target = target_of_call(call->code.binary, call->code.address);
    target_find_export(&target, library);
    if (!target.symbol || target.binary != library)
        return;
    append_by_name(expansion, index, library, target.symbol, FRAME_RESTORED);
}

static void append_call(struct sites *sites, struct expansion *expansion, size_t index,
                        struct site *call, const struct site *callee)
{
    const struct tail_link *link = sites_link(sites, expansion, call, callee);
    bool is_own_call = call->has_known_target || (callee && is_vdso(callee->code.binary));
    if (call->is_in_api || (is_own_call && (call->frames[0].flags & FRAME_RECORDER)))
        claim_for_recorder(expansion, call);
    else if (link)
        expansion_append(expansion, link->frames, link->count, index);
    else if (callee && call->has_known_target && expansion->request->state == REEL_STATE_BLOCKED)
        restore_blocking_call(expansion, index, call, callee);
    size_t innermost = expansion->frames.count;
    expansion_append(expansion, call->frames, call->count, index);
    if (link && link->result == TAIL_LOST)
        expansion->frames.items[innermost].flags |= FRAME_LOST_CALLEE;
}

static bool is_return_address(const struct stack_request *request, size_t index)
{
    return request->style == PC_ADJUSTED ? index > 0 : !request->stack->frames[index]->exact;
}

/* On AArch64 a signal handler returns into the vDSO, and another machine lacks that file. But the
 * vDSO calls no other module, so a frame there that seems to is the trampoline, unless a signal has
 * interrupted it. Only the trampoline has a "caller" that was interrupted. */
static bool is_vdso_trampoline(const struct expansion *expansion, size_t index)
{
    const struct reel_stack *stack = expansion->request->stack;
    const struct reel_frame *raw = stack->frames[index];
    if (!raw->module || raw->module->machine != EM_AARCH64 || index == expansion->program_leaf ||
        strcmp(raw->module->path, "[vdso]") != 0 || stack->frames[index - 1]->module == raw->module)
        return false;
    return !raw->exact || (index + 1 < stack->depth && stack->frames[index + 1]->exact);
}

/* From the root down, as a folded function is named by the call of it. */
static struct site **find_sites(struct sites *sites, struct expansion *expansion, size_t first,
                                size_t end)
{
    struct site **found = sites_list(sites, end);
    for (size_t i = end; i-- > first;) {
        found[i] = site_of(sites, expansion, i);
        if (found[i]->is_borrowed && i + 1 < end && is_return_address(expansion->request, i + 1))
            found[i] = sites_get_called(sites, expansion, found[i], found[i + 1]);
    }
    return found;
}

static size_t expand_physical(struct sites *sites, struct expansion *expansion, size_t first,
                              size_t end)
{
    struct site **found = find_sites(sites, expansion, first, end);
    const struct site *callee = NULL;
    size_t callee_frame = 0;
    for (size_t i = first; i < end; i++) {
        struct site *site = found[i];
        bool is_leaf = i == expansion->program_leaf;
        if (is_unnamed(site) && is_vdso_trampoline(expansion, i))
            append_by_name(expansion, i, site->code.binary, VDSO_TRAMPOLINE, 0);
        else if ((is_return_address(expansion->request, i) && (callee || is_leaf)) ||
                 (is_leaf && expansion->request->leaf_is_call))
            append_call(sites, expansion, i, site, callee);
        else
            expansion_append(expansion, site->frames, site->count, i);
        /* For its caller, an interposer is the real function that it passed the call on to. */
        bool passes_on = callee && (site->frames[0].flags & FRAME_RECORDER) &&
                         !(expansion->frames.items[callee_frame].flags & FRAME_RECORDER);
        if (!passes_on) {
            callee = site;
            callee_frame = expansion->frames.count - 1;
        }
    }
    return end;
}

/* gc Go gives a PC for each frame that it wants shown. It may have cut the stack short within an
 * inlined call, so only the last PC is expanded in full. */
static size_t expand_go(struct sites *sites, struct expansion *expansion, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const struct site *site = site_of(sites, expansion, i);
        expansion_append(expansion, site->frames, 1, i);
        for (size_t k = 1; i + 1 == expansion->request->stack->depth && k < site->count; k++)
            if (!(site->frames[k].flags & FRAME_WRAPPER) &&
                !has_suffix(site->frames[k].location->file, "<autogenerated>"))
                expansion_append(expansion, &site->frames[k], 1, i);
    }
    return end;
}

static bool is_artifact(const struct expansion *expansion, const struct frame *frame)
{
    return rule_matcher_actions(expansion->matcher, frame, NULL) & RULE_DROP;
}

/* gccgo repeats a PC for each of its frames that is no artifact. Too few repeats at the leaf mean
 * that the runtime skipped the inner frames. A PC's repeats are taken together, even if the later
 * ones have names. */
static size_t expand_gccgo(struct sites *sites, struct expansion *expansion, size_t first,
                           size_t end)
{
    const struct reel_stack *stack = expansion->request->stack;
    size_t i = first;
    for (size_t repeats; i < end; i += repeats) {
        repeats = 1;
        while (i + repeats < stack->depth && stack->frames[i + repeats]->pc == stack->frames[i]->pc)
            repeats++;
        const struct site *site = site_of(sites, expansion, i);
        size_t shown = 0;
        for (size_t k = 0; k < site->count; k++)
            shown += !is_artifact(expansion, &site->frames[k]);
        shown = shown ? shown : 1;
        size_t inner = 0;
        for (size_t skipped = i == 0 ? (shown - repeats % shown) % shown : 0; skipped > 0; inner++)
            skipped -= !is_artifact(expansion, &site->frames[inner]);
        for (size_t used = 0; used < repeats; used += shown, inner = 0)
            expansion_append(expansion, site->frames + inner, site->count - inner, i + used);
    }
    return i;
}

static size_t expand(void *sites, struct expansion *expansion, size_t first, size_t end)
{
    if (expansion->request->style == PC_GO)
        return expand_go(sites, expansion, first, end);
    if (expansion->request->style == PC_GCCGO)
        return expand_gccgo(sites, expansion, first, end);
    return expand_physical(sites, expansion, first, end);
}

const struct frame_origin native_origin = {
    .expand = expand, .create_state = sites_create, .destroy_state = sites_destroy};
