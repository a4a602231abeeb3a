/* Recognises input files and runs them all into one database. */
#ifndef STACKREEL_ANALYZER_INPUT_INPUTS_H
#define STACKREEL_ANALYZER_INPUT_INPUTS_H

#include "analyzer/input/log.h"

enum input_type {
    INPUT_OTHER, /* left to the importers, which also word why a file cannot be read */
    INPUT_LOG,
    INPUT_DATABASE,
};

enum input_type input_type_of(const char *path);

struct analysis {
    const char *const *paths;
    size_t path_count;
    const struct search_paths *search; /* the resolver's */
    const char *base;                  /* --base */
    struct log_options log;
    struct resolver *resolver;
};

/* Fills an empty database, which messages call `name`. */
bool analyze_inputs(const struct analysis *analysis, sqlite3 *database, const char *name,
                    struct reel_error *error);

#endif
