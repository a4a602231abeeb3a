/* Exports the selected part of a profile in one of the formats. */
#ifndef STACKREEL_ANALYZER_EXPORT_EXPORT_H
#define STACKREEL_ANALYZER_EXPORT_EXPORT_H

#include <stdio.h>

#include "analyzer/store/selection.h"

enum export_format {
    EXPORT_PPROF,
    EXPORT_FOLDED,
};

struct exporter {
    const struct profile *profile;
    enum export_format format;
    bool is_heap; /* Go's heap profile: `alloc`, then `inuse`; an import may lack one */
    const struct profile_kind *kinds[2];
    /* Estimated counts are rounded with the error carried on, so that their sum stays right, in one
     * export and over a series. */
    double unrounded[2];
    bool has_rows; /* in any export so far */
};

/* `kind` may also be "heap", or NULL for the first with samples. */
bool exporter_init(struct exporter *exporter, const struct profile *profile, const char *kind,
                   enum export_format format, struct reel_error *error);

/* Write errors are left on the stream. */
bool exporter_write(struct exporter *exporter, const struct filter *filter, FILE *stream,
                    struct reel_error *error);

#endif
