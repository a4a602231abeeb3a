/* What an importer must know about a binary before it can read a profile's addresses. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_INSPECT_H
#define STACKREEL_ANALYZER_SYMBOLS_INSPECT_H

#include "analyzer/symbols/module.h"
#include "common/error.h"
#include "format/model.h"

enum toolchain {
    TOOLCHAIN_OTHER,
    TOOLCHAIN_GO,
    TOOLCHAIN_GCCGO,
};

struct binary_facts {
    enum toolchain toolchain;
    unsigned go_minor; /* 19 for go1.19.8; 0 if unknown */
    bool position_independent;
    uint64_t entry;      /* ELF virtual addresses */
    uint64_t start, end; /* of all loaded segments */
    uint32_t build_id_size;
    uint8_t build_id[REEL_MAX_BUILD_ID];
};

/* Fails if the file cannot be read or is no ELF executable or library. */
bool inspect_binary(const char *path, struct binary_facts *facts, struct reel_error *error);

/* Sets the bias of a module that describes one executable mapping: start, end, path, flags, and the
 * build id if known, with the rest zero. The file is sought as the resolver will seek it. If it is
 * not found the result is false, and the bias makes addresses into file offsets. */
bool inspect_mapping(const struct search_paths *paths, uint64_t file_offset,
                     struct reel_module *module);

#endif
