/* Copies a binary's files into a folder, laid out so that --debug-dir finds them. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_BUNDLE_H
#define STACKREEL_ANALYZER_SYMBOLS_BUNDLE_H

#include "analyzer/symbols/binary.h"

struct bundle {
    const char *folder;
    size_t file_count;
    uint64_t size;
};

/* Copies what was found of the binary. A lacking .dwo file becomes the module's problem. */
bool bundle_add(struct bundle *bundle, struct binary *binary, struct reel_error *error);

/* Makes a folder and those above it. */
bool make_folders(const char *path, struct reel_error *error);

#endif
