/* Looks up the addresses of one binary that the user names. */
#include "analyzer/binaries.h"
#include "analyzer/symbols/binary.h"
#include "analyzer/symbols/debuginfod.h"
#include "analyzer/symbols/folded.h"
#include "analyzer/symbols/outlined.h"
#include "common/memory.h"

struct symbolizer {
    struct interner strings;
    struct binary *binary;
    source_frames frames;
};

struct symbolizer *symbolizer_open(const char *path, const struct search_paths *paths,
                                   struct reel_error *error)
{
    end_when_any_allocation_fails();
    debuginfod_configure();
    struct elf_file *file =
        search_paths_check(paths, error) ? open_loadable_file(path, error) : NULL;
    if (!file)
        return NULL;
    char *real = realpath(path, NULL);
    struct reel_module module = {.flags = REEL_MODULE_MAIN, .path = real ? real : path};
    module.build_id = file->build_id;
    elf_file_close(file);
    struct search_paths with_binary = *paths;
    with_binary.binary = module.path;
    struct symbolizer *symbolizer = must_alloc(1, sizeof *symbolizer);
    symbolizer->binary = binary_open(&with_binary, &module, &symbolizer->strings);
    free(real);
    return symbolizer;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
    binary_close(symbolizer->binary);
    interner_deinit(&symbolizer->strings);
    free(symbolizer->frames.items);
    free(symbolizer);
}

size_t symbolizer_look_up(struct symbolizer *symbolizer, uint64_t address)
{
    symbolizer->frames.count = 0;
    address = binary_origin_of(symbolizer->binary, address);
    symbolize_in_parent(symbolizer->binary, address, &symbolizer->frames);
    name_folded_function((struct code_address){symbolizer->binary, address},
                         (struct code_address){0}, &symbolizer->frames);
    return symbolizer->frames.count;
}

struct symbolized_frame symbolizer_frame(const struct symbolizer *symbolizer, size_t position)
{
    const struct source_frame *frame = &symbolizer->frames.items[position];
    return (struct symbolized_frame){frame->function, frame->file, frame->line};
}

const char *symbolizer_problem(const struct symbolizer *symbolizer, size_t index)
{
    const char *own = symbolizer->binary->module.problem;
    if (own && index == 0)
        return own;
    return debuginfod_problem(own ? index - 1 : index);
}
