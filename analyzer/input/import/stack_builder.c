#include "analyzer/input/import/stack_builder.h"

#include <string.h>

enum {
    GO_DEPTH_LIMIT = 32,
    GO_1_23_DEPTH_LIMIT = 128,
    GO_1_26_HEAP_DEPTH_LIMIT = 130,
    GCCGO_HEAP_DEPTH_LIMIT = 29, /* it takes 32 frames, and then skips three */
};

static enum pc_style style_of(const struct snapshot *snapshot, const struct layout *layout)
{
    if (snapshot->from_gccgo)
        return PC_GCCGO;
    if (snapshot->source != SOURCE_GO)
        return snapshot->source == SOURCE_NATIVE ? PC_PHYSICAL : PC_ADJUSTED;
    /* Old versions of tcmalloc wrote the header that Go has. They wrote no comments. */
    return layout->toolchain == TOOLCHAIN_GO || snapshot->lines.count ? PC_GO : PC_PHYSICAL;
}

static bool is_depth_limit(const struct snapshot *snapshot, uint32_t depth)
{
    bool is_heap = strcmp(snapshot->format, "go-heap") == 0;
    if (is_heap && snapshot->from_gccgo)
        return depth == GCCGO_HEAP_DEPTH_LIMIT;
    return depth == GO_DEPTH_LIMIT || depth == GO_1_23_DEPTH_LIMIT ||
           (is_heap && depth == GO_1_26_HEAP_DEPTH_LIMIT);
}

void stack_builder_init(const struct snapshot *snapshot, const struct layout *layout,
                        struct stack_builder *builder)
{
    *builder = (struct stack_builder){
        .snapshot = snapshot, .layout = layout, .style = style_of(snapshot, layout)};
    uint32_t deepest = 0;
    for (size_t i = 0; i < snapshot->samples.count; i++)
        if (snapshot->samples.items[i].depth > deepest)
            deepest = snapshot->samples.items[i].depth;
    if (is_depth_limit(snapshot, deepest))
        builder->cut_depth = deepest;
}

void stack_builder_deinit(struct stack_builder *builder)
{
    free(builder->frames.items);
    free(builder->pointers.items);
    free(builder->names.items);
}

/* Go's comments stand in only where there is no DWARF to read. So do the names in gccgo's protobuf,
 * which gives each repeat of an address the name of the innermost function. */
static bool is_looked_up(const struct stack_builder *builder,
                         const struct snapshot_location *location)
{
    const struct snapshot *snapshot = builder->snapshot;
    return !location->line_count || ((snapshot->source == SOURCE_GO || snapshot->from_gccgo) &&
                                     layout_file(builder->layout, location).has_dwarf);
}

static void add_location(struct stack_builder *builder, const struct snapshot_location *location)
{
    const struct snapshot *snapshot = builder->snapshot;
    bool gccgo_protobuf = snapshot->from_gccgo && snapshot->source == SOURCE_PPROF;
    struct reel_frame frame = {.pc = location->address + gccgo_protobuf,
                               .module = layout_module(builder->layout, location),
                               .exact = location->exact && !gccgo_protobuf};
    if (is_looked_up(builder, location)) {
        array_push(&builder->frames, frame);
        array_push(&builder->names, (struct named_frame){0});
        builder->has_bare_address |= !frame.module;
        builder->has_unchecked_name |= layout_file(builder->layout, location).is_unchecked;
        return;
    }
    builder->has_doubtful_repeat |= gccgo_protobuf && builder->frames.count &&
                                    builder->frames.items[builder->frames.count - 1].pc == frame.pc;
    for (size_t i = 0; i < location->line_count; i++) {
        const struct snapshot_line *line = &snapshot->lines.items[location->first_line + i];
        /* The root that the comments leave out has another name in gccgo's runtime. */
        bool is_kickoff = snapshot->from_gccgo && strcmp(line->function, "runtime.goexit") == 0;
        array_push(&builder->frames, frame);
        array_push(&builder->names,
                   (struct named_frame){is_kickoff ? "runtime.kickoff" : line->function, line->file,
                                        line->line, line->inlined});
    }
}

/* The frames at the leaf that Go's comments leave out are the runtime's. A heap stack is pruned of
 * those, which the resolver cannot do where it has no name for them. */
static size_t hidden_runtime_frames(const struct stack_builder *builder,
                                    const struct snapshot_sample *sample, const struct kind *kind)
{
    if (builder->snapshot->source != SOURCE_GO || kind->sampling != REEL_SAMPLING_HEAP)
        return 0;
    for (size_t i = 0; i < sample->depth; i++) {
        const struct snapshot_location *location = snapshot_frame(builder->snapshot, sample, i);
        if (location->line_count || layout_file(builder->layout, location).has_dwarf)
            return i;
    }
    return 0;
}

static enum reel_ending ending_of(const struct stack_builder *builder,
                                  const struct snapshot_sample *sample)
{
    const struct snapshot *snapshot = builder->snapshot;
    if (snapshot->source != SOURCE_GO || !sample->depth)
        return REEL_ENDING_UNKNOWN;
    const struct snapshot_location *last = snapshot_frame(snapshot, sample, sample->depth - 1);
    const char *name = last->line_count ? snapshot->lines.items[last->first_line].function : "";
    if (strcmp(name, "runtime.goexit") == 0 || strcmp(name, "runtime.main") == 0)
        return REEL_ENDING_ROOT;
    return sample->depth == builder->cut_depth ? REEL_ENDING_DEPTH : REEL_ENDING_UNKNOWN;
}

struct stack_request stack_builder_request(struct stack_builder *builder,
                                           const struct snapshot_sample *sample,
                                           const struct kind *kind)
{
    builder->frames.count = builder->names.count = 0;
    builder->has_bare_address = builder->has_unchecked_name = builder->has_doubtful_repeat = false;
    uint64_t signal_return = builder->layout->signal_return;
    for (size_t i = hidden_runtime_frames(builder, sample, kind); i < sample->depth; i++) {
        const struct snapshot_location *location = snapshot_frame(builder->snapshot, sample, i);
        if (i != 1 || !signal_return || location->address != signal_return)
            add_location(builder, location);
    }
    array_reserve(&builder->pointers, builder->frames.count + 1);
    for (size_t i = 0; i < builder->frames.count; i++)
        builder->pointers.items[i] = &builder->frames.items[i];
    builder->stack = (struct reel_stack){.ending = ending_of(builder, sample),
                                         .depth = (uint32_t)builder->frames.count,
                                         .frames = builder->pointers.items};
    return (struct stack_request){.stack = &builder->stack,
                                  .kind = *kind_source(kind),
                                  .style = builder->style,
                                  .names = builder->names.items};
}
