/* Files from the debuginfod servers that the user has named in DEBUGINFOD_URLS. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_DEBUGINFOD_H
#define STACKREEL_ANALYZER_SYMBOLS_DEBUGINFOD_H

#include "common/binary/elf_file.h"

enum debuginfod_item {
    DEBUGINFOD_EXECUTABLE,
    DEBUGINFOD_DEBUG_FILE,
};

/* The path of the file in debuginfod's cache, from malloc; else NULL. */
char *debuginfod_fetch(enum debuginfod_item item, const struct build_id *id);

/* Why DEBUGINFOD_URLS, though set, had no effect; else NULL. */
const char *debuginfod_problem(void);

#endif
