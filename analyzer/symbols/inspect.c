#include "analyzer/symbols/inspect.h"

#include <errno.h>

#include "analyzer/symbols/finder.h"
#include "analyzer/symbols/toolchain.h"

static void measure_segments(const struct elf_file *file, struct binary_facts *facts)
{
    facts->start = UINT64_MAX;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        if (segment.p_vaddr < facts->start)
            facts->start = segment.p_vaddr;
        if (segment.p_vaddr + segment.p_memsz > facts->end)
            facts->end = segment.p_vaddr + segment.p_memsz;
    }
}

bool inspect_binary(const char *path, struct binary_facts *facts, struct reel_error *error)
{
    struct elf_file *file = elf_file_open(path, error);
    if (!file)
        return false;
    *facts = (struct binary_facts){
        .toolchain = toolchain_of(file),
        .go_minor = go_minor_version(file),
        .position_independent = file->header.e_type == ET_DYN,
        .entry = file->header.e_entry,
        .build_id_size = file->build_id.size,
    };
    memcpy(facts->build_id, file->build_id.bytes, file->build_id.size);
    measure_segments(file, facts);
    bool loadable = file->header.e_type == ET_DYN || file->header.e_type == ET_EXEC;
    elf_file_close(file);
    return loadable || reel_fail(error, ENOEXEC, "%s is not an executable or a library", path);
}

/* With lld several segments share a page of the file, so only the executable ones are asked. */
static bool find_bias(const struct elf_file *file, uint64_t offset, struct reel_module *module)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            offset < segment.p_offset + segment.p_memsz &&
            (segment.p_offset <= offset ||
             segment.p_offset - offset < module->end - module->start)) {
            module->bias = module->start - offset + segment.p_offset - segment.p_vaddr;
            return true;
        }
    }
    return false;
}

bool inspect_mapping(const struct search_paths *paths, uint64_t file_offset,
                     struct reel_module *module)
{
    struct module_files files = {0};
    find_module_binary(paths, module, &files);
    module->bias = module->start - file_offset;
    bool found = files.binary != NULL;
    if (found && files.binary->header.e_type == ET_EXEC)
        module->bias = 0;
    else if (found)
        found = find_bias(files.binary, file_offset, module);
    module_files_deinit(&files);
    return found;
}
