/* Writes gzipped pprof profiles: fully symbolized, with no drop_frames. */
#ifndef STACKREEL_ANALYZER_EXPORT_PPROF_H
#define STACKREEL_ANALYZER_EXPORT_PPROF_H

#include "analyzer/profile/profile.h"

enum {
    PPROF_MAX_TYPES = 4
};

struct pprof_type {
    char name[REEL_MAX_NAME + 16];
    const char *unit;
};

struct pprof_header {
    struct pprof_type types[PPROF_MAX_TYPES];
    size_t type_count;
    size_t default_type;
    struct pprof_type period_type;
    int64_t period;
    int64_t time_unix_ns;
    int64_t duration_ns;
    const char *kind; /* noted in a comment, since mutex and block have the same types; or NULL */
};

/* Go's names for a kind's two sample types, a count and then a value, and its period. */
struct pprof_header pprof_header_of(const struct kind *kind);

/* Go's heap profile: those of `alloc`, then those of `inuse`. */
struct pprof_header pprof_heap_header(int64_t period, bool has_inuse);

struct pprof_writer *pprof_begin(FILE *stream, const struct pprof_header *header);

/* Adds a sample with a value, of any sign, for each type; one with only zeros is left out. Samples
 * may come from several profiles, which stay open until pprof_end. The caller sums equal keys. */
void pprof_add(struct pprof_writer *writer, const struct profile *profile, struct tally_key key,
               const int64_t *values);

/* Frees the writer. Write errors are left on the stream. */
void pprof_end(struct pprof_writer *writer);

#endif
