/* The binaries of all inputs. Each build is opened once, wherever it was loaded. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_BINARIES_H
#define STACKREEL_ANALYZER_SYMBOLS_BINARIES_H

#include "analyzer/symbols/binary.h"

/* Zero it and set `paths`. */
struct binaries {
    struct search_paths paths;
    struct interner strings;
    REEL_ARRAY(struct binary *) list; /* by module id */
    struct reel_table by_identity;
    /* These have no files. One that is opened later takes the id. */
    REEL_ARRAY(struct binary *) adopted;
};

struct binary *binaries_get(struct binaries *binaries, const struct reel_module *module);

/* For a module of another analysis, whose frames need no lookup. */
const struct module *binaries_adopt(struct binaries *binaries, const struct module *module);
void binaries_deinit(struct binaries *binaries);

#endif
