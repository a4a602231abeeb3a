/* Brings another tool's profile through the five steps into the store. */
#ifndef STACKREEL_ANALYZER_INPUT_IMPORT_IMPORT_H
#define STACKREEL_ANALYZER_INPUT_IMPORT_IMPORT_H

#include "analyzer/store/writer.h"
#include "common/text/text.h"

struct import_options {
    const struct search_paths *paths; /* the resolver's, with --binary */
    const char *base;                 /* --base, or NULL */
    FILE *explain;                    /* for --explain, or NULL */
    uint64_t identity;                /* see `struct recording` */
};

/* Recognises the format by content. `data` is what file_load gave for `path`, and is freed. */
bool import_file(const char *path, struct file_data data, const struct import_options *options,
                 struct store_writer *store, struct resolver *resolver, struct reel_error *error);

#endif
