/* The analyzer's work on binaries that needs no store: looking up addresses, and bundling. */
#ifndef STACKREEL_ANALYZER_BINARIES_H
#define STACKREEL_ANALYZER_BINARIES_H

#include "analyzer/model.h"
#include "common/error.h"

struct symbolizer;

/* The strings last until the symbolizer is closed, and equal ones are one pointer. */
struct symbolized_frame {
    const char *function;
    const char *file; /* "" if unknown */
    uint32_t line;    /* 0 if unknown */
};

/* Opens an executable or a library. `paths` says where else its debug files may be. */
struct symbolizer *symbolizer_open(const char *path, const struct search_paths *paths,
                                   struct reel_error *error);
void symbolizer_close(struct symbolizer *symbolizer);

/* Looks up an ELF virtual address, and returns how many frames it has: one at least. */
size_t symbolizer_look_up(struct symbolizer *symbolizer, uint64_t address);

/* A frame of the last address. The innermost has position 0. */
struct symbolized_frame symbolizer_frame(const struct symbolizer *symbolizer, size_t position);

/* What has been found lacking or damaged so far, a phrase at a time; NULL after the last. */
const char *symbolizer_problem(const struct symbolizer *symbolizer, size_t index);

struct bundle_options {
    const char *folder; /* made if need be */
    struct search_paths paths;
    warn_function *warn;
};

struct bundle_summary {
    size_t module_count, found_count;
    size_t file_count;
    uint64_t size; /* of those files */
};

/* Copies the binaries in the logs' stacks, with their debug files, into a folder that --debug-dir
 * can read. A file that is not found is a warning, and no failure. */
bool bundle_logs(const char *const *logs, size_t log_count, const struct bundle_options *options,
                 struct bundle_summary *summary, struct reel_error *error);

#endif
