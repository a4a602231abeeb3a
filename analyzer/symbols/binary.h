/* One build of one binary, and the lookup of its addresses. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_BINARY_H
#define STACKREEL_ANALYZER_SYMBOLS_BINARY_H

#include "analyzer/symbols/go_symbols.h"
#include "analyzer/symbols/routine.h"
#include "analyzer/symbols/source_frame.h"

struct binary {
    struct module module;
    struct reel_module recorded; /* as it was first seen */
    struct module_files files;
    enum toolchain toolchain;
    struct symtab symtab;
    struct dwarf_index *index;     /* NULL without DWARF */
    struct go_symbols *go_symbols; /* in its absence, and for what it leaves out of wrappers */
    struct routines routines;
    struct reel_table region_uses;               /* outlined.c's cache */
    struct reel_table folds, definitions, jumps; /* folded.c's */
    struct interner *strings;
    const char *no_file; /* "", interned */
};

/* `module` may be NULL. */
static inline enum origin module_origin(const struct reel_module *module)
{
    uint32_t flags = module ? module->flags : 0;
    if (flags & REEL_MODULE_KERNEL)
        return ORIGIN_KERNEL;
    if (flags & REEL_MODULE_PYTHON)
        return ORIGIN_PYTHON;
    return flags & REEL_MODULE_JIT ? ORIGIN_JIT : ORIGIN_NATIVE;
}

/* All Python functions count as one binary, and so does all generated code. */
static inline const char *binary_path_of(const struct reel_module *module)
{
    enum origin origin = module_origin(module);
    return origin == ORIGIN_PYTHON ? PYTHON_MODULE
           : origin == ORIGIN_JIT  ? JIT_MODULE
                                   : module->path;
}

/* Never fails: `module.debug_info` and `module.problem` say what is lacking. */
struct binary *binary_open(const struct search_paths *paths, const struct reel_module *recorded,
                           struct interner *strings);
void binary_close(struct binary *binary);

/* Appends the frames at an ELF virtual address, innermost first: always one at least. */
void binary_symbolize(struct binary *binary, uint64_t address, source_frames *frames);

/* The address of an instruction before a linker moved it out of its function; mostly the same. */
uint64_t binary_origin_of(struct binary *binary, uint64_t address);

/* Interned: "libz.so.1+0x1a2b". */
const char *binary_offset_name(struct binary *binary, uint64_t address);

/* The DWARF function around `address`, or NULL. */
struct function *binary_function_at(struct binary *binary, uint64_t address);

#endif
