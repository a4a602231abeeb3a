/* Python functions. The log has each one's code object as a module. A run of them takes the place
 * of the interpreter's loop that was running it. */
#include "analyzer/stacks/origins/origin.h"
#include "analyzer/symbols/python_lines.h"
#include "common/python_command.h"
#include "common/text/strings.h"

static bool claims(const struct stack_request *request, size_t index)
{
    return module_origin(request->stack->frames[index]->module) == ORIGIN_PYTHON;
}

/* Its address is no key, as the definitions of one log may lie where those of another did. */
static uint64_t hash_of(const struct reel_frame *raw)
{
    const struct reel_module *code = raw->module;
    uint64_t hash = reel_hash_word(raw->pc) + code->first_line;
    hash = reel_hash_bytes(code->line_table, code->line_table_size, hash);
    return reel_hash_text(code->path, reel_hash_text(code->symbol, hash));
}

static struct frame frame_at(struct reel_table *known, struct expansion *expansion, size_t index)
{
    const struct reel_frame *raw = expansion->request->stack->frames[index];
    const struct reel_module *code = raw->module;
    uint64_t hash = hash_of(raw);
    const struct frame *found = (const struct frame *)reel_table_find(known, hash);
    if (found)
        return *found;
    struct interner *strings = &expansion->binaries.strings;
    struct source_frame source = {
        .function = intern_string(strings, *code->symbol ? code->symbol : REEL_PYTHON_UNKNOWN),
        .file = intern_string(strings, code->path),
        .module = &expansion->frame_binaries.items[index]->module,
        .line = python_line_at(code, raw->pc),
    };
    source.home = source.file;
    struct frame frame = locations_frame(&expansion->locations, &source);
    table_add(known, hash, must_copy(&frame, sizeof frame));
    return frame;
}

/* What is built into one CPython is an extension module of another. A program that has it linked in
 * has functions of its own beside it, so there only names can tell. */
static bool is_part_of(const struct location *location, const struct module *interpreter)
{
    const struct module *module = location->module;
    if (!module || module->name != interpreter->name) /* modules of one name share locations */
        return module && strstr(module->path, "/lib-dynload/");
    return python_is_command(module->name) || has_prefix(module->name, "libpython") ||
           has_prefix(location->function, "Py") || has_prefix(location->function, "_Py");
}

/* Functions that the loop called and that left by a tail call stay, as its callees do. */
static void remove_loop(struct expansion *expansion, size_t loop_index)
{
    struct frame *frames = expansion->frames.items;
    size_t count = expansion->frames.count;
    while (count > 0 && frames[count - 1].raw_index == loop_index &&
           !(frames[count - 1].flags & FRAME_RESTORED))
        count--;
    expansion->frames.count = count;
    const struct binary *interpreter = expansion->frame_binaries.items[loop_index];
    while (interpreter && count-- > 0 && frames[count].location->origin != ORIGIN_PYTHON)
        if (is_part_of(frames[count].location, &interpreter->module))
            frames[count].flags |= FRAME_INTERPRETER;
}

/* Whether generated code runs these frames: the loop has called it, perhaps through a stub, or
 * unwinding has stopped in it. The trampolines of -X perf are no such code. */
static bool is_compiled(const struct reel_stack *stack, size_t first)
{
    size_t reach = stack->frames[first]->exact ? 3 : 1;
    for (size_t i = first > reach ? first - reach : 0; i < first; i++) {
        const struct reel_module *code = stack->frames[i]->module;
        if (module_origin(code) == ORIGIN_JIT && !has_prefix(code->symbol, "py::"))
            return true;
    }
    return false;
}

static size_t expand(void *known, struct expansion *expansion, size_t first, size_t end)
{
    struct reel_frame *const *raw = expansion->request->stack->frames;
    if (first > 0 && raw[first]->exact && module_origin(raw[first - 1]->module) == ORIGIN_NATIVE)
        remove_loop(expansion, first - 1);
    if (is_compiled(expansion->request->stack, first))
        expansion->losses |= 1u << STACK_LOSS_PYTHON_LINE_STALE;
    for (size_t i = first; i < end; i++) {
        struct frame frame = frame_at(known, expansion, i);
        expansion_append(expansion, &frame, 1, i);
        if (!frame.location->line && raw[i]->module->first_line)
            expansion->losses |= 1u << STACK_LOSS_PYTHON_LINE_UNKNOWN;
    }
    if (first == expansion->program_leaf) /* the wait for the GIL, which is no call */
        expansion->program_leaf = end;
    return end;
}

const struct frame_origin python_origin = {claims, expand, origin_table_create,
                                           origin_table_destroy};
