#include "analyzer/input/import/build_match.h"

#include <dwarf.h>

#include "analyzer/input/import/code_checks.h"
#include "analyzer/symbols/call_target.h"
#include "analyzer/symbols/machine_code.h"

/* What one address says. */
enum fit {
    FIT_NO,
    FIT_UNKNOWN,
    FIT_YES,
    FIT_COUNT,
};

struct debug_file {
    struct symtab symtab;
    struct dwarf_index *index; /* may be NULL */
};

/* About one address in twenty follows a call by chance. In the right file all do, but for signal
 * frames, a fiber's first frame, and the marks that stand for Go's inlined calls. */
static enum fit fit_in_code(const struct elf_file *file, uint64_t address)
{
    if (may_follow_call(file, address) || is_signal_trampoline(file, address))
        return FIT_YES;
    /* makecontext makes a fiber return to the start of a function. */
    return elf_file_function_start(file, address + 1) == address ? FIT_UNKNOWN : FIT_NO;
}

/* Compilers list call sites only when they optimize. */
static enum fit fit_in_debug_file(struct debug_file *debug, uint64_t address)
{
    uint64_t call = address - 1;
    struct function *function = debug->index ? dwarf_index_find(debug->index, call).function : NULL;
    if (!function)
        return debug->symtab.is_full && !symtab_find(&debug->symtab, call) ? FIT_NO : FIT_UNKNOWN;
    const struct call_site *site = call_site_from(function, call);
    if (site && site->address == call)
        return FIT_YES;
    bool lists_all = dwarf_hasattr(&function->die, DW_AT_call_all_calls) ||
                     dwarf_hasattr(&function->die, DW_AT_GNU_all_call_sites);
    return lists_all ? FIT_NO : FIT_UNKNOWN;
}

static enum fit fit_of(const struct elf_file *file, struct debug_file *debug, uint64_t address)
{
    return debug ? fit_in_debug_file(debug, address) : fit_in_code(file, address);
}

/* pprof's callers are mostly return addresses less one, but some producers leave them whole. */
static enum fit fit_of_pprof_caller(const struct elf_file *file, struct debug_file *debug,
                                    uint64_t address)
{
    enum fit fit = fit_of(file, debug, address + 1);
    return fit == FIT_YES || fit_of(file, debug, address) == FIT_YES ? FIT_YES : fit;
}

static enum build_match match_of(const size_t *fits, enum snapshot_source source, bool has_code)
{
    size_t yes = fits[FIT_YES], no = fits[FIT_NO];
    /* Go's marks fit nowhere, and clang's list leaves out some indirect calls. */
    bool may_not_fit = source == SOURCE_GO || !has_code;
    if (may_not_fit ? no >= 2 && 3 * yes < no : yes < no)
        return BUILD_DIFFERS;
    if (source == SOURCE_GO)
        return yes ? BUILD_MATCHES : BUILD_UNKNOWN;
    /* A rebuild may have moved only part of the code. */
    return yes && yes >= fits[FIT_UNKNOWN] && yes >= 16 * no ? BUILD_MATCHES : BUILD_UNKNOWN;
}

static enum build_match match_addresses(const struct elf_file *file, struct debug_file *debug,
                                        const struct snapshot *snapshot, uint32_t mapping,
                                        uint64_t bias)
{
    size_t fits[FIT_COUNT] = {0};
    for (size_t i = 0; i < snapshot->locations.count; i++) {
        const struct snapshot_location *location = &snapshot->locations.items[i];
        if (location->mapping != mapping)
            continue;
        uint64_t address = location->address - bias;
        if (location->is_under_handler || (location->exact && !location->is_caller))
            fits[FIT_NO] += !debug && !is_code(file, address);
        else if (location->exact)
            fits[fit_of_pprof_caller(file, debug, address)]++;
        else
            fits[fit_of(file, debug, address)]++;
    }
    enum build_match match = match_of(fits, snapshot->source, !debug);
    /* pprof's format lets an address lie anywhere in its call, so a misfit proves nothing. */
    return snapshot->source == SOURCE_PPROF && match == BUILD_DIFFERS ? BUILD_UNKNOWN : match;
}

enum build_match match_build(struct elf_file *file, const struct snapshot *snapshot,
                             uint32_t mapping, uint64_t bias)
{
    if (!find_absent_code(file))
        return match_addresses(file, NULL, snapshot, mapping, bias);
    struct module_files files = {.binary = file};
    struct debug_file debug = {0};
    symtab_init(&debug.symtab, &files);
    if (module_files_dwarf(&files))
        debug.index = dwarf_index_create(&files, &(struct reel_error){0});
    enum build_match match = match_addresses(file, &debug, snapshot, mapping, bias);
    if (debug.index)
        dwarf_index_destroy(debug.index);
    symtab_deinit(&debug.symtab);
    return match;
}
