/* Files from the debuginfod servers that the user has named in DEBUGINFOD_URLS. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_DEBUGINFOD_H
#define STACKREEL_ANALYZER_SYMBOLS_DEBUGINFOD_H

#include "common/binary/elf_file.h"

enum debuginfod_item {
    DEBUGINFOD_EXECUTABLE,
    DEBUGINFOD_DEBUG_FILE,
};

/* Adds our defaults to the environment, where the client library reads its settings. Call it before
 * any search, and before there are other threads. */
void debuginfod_configure(void);

/* The path of the file in debuginfod's cache, from malloc; else NULL. A server that fails is not
 * asked again. */
char *debuginfod_fetch(enum debuginfod_item item, const struct build_id *id);

/* What has gone wrong so far, one phrase at a time; NULL after the last. */
const char *debuginfod_problem(size_t index);

#endif
