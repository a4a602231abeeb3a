/* The strings, mappings, functions and locations of a pprof profile, each made once, on first use.
 * Zeroed tables are empty. */
#ifndef STACKREEL_ANALYZER_EXPORT_PPROF_TABLES_H
#define STACKREEL_ANALYZER_EXPORT_PPROF_TABLES_H

#include "analyzer/profile/profile.h"
#include "common/interner.h"
#include "profile.pb-c.h"

typedef Perftools__Profiles__Profile PprofProfile;
typedef Perftools__Profiles__ValueType PprofValueType;
typedef Perftools__Profiles__Sample PprofSample;
typedef Perftools__Profiles__Label PprofLabel;

/* What one profile's locations have become. Ids count from 1, and 0 is "not yet". */
struct pprof_source {
    const struct profile *profile;
    uint32_t *lines;
    uint32_t *lone_locations; /* of a frame that has no inlined callee in the stack */
};

struct pprof_tables {
    struct interner strings, mappings, functions, lines, locations;
    REEL_ARRAY(struct pprof_source) sources;
    REEL_ARRAY(uint32_t) chain;
    REEL_ARRAY(void *) allocations;
};

int64_t pprof_string(struct pprof_tables *tables, const char *text);

/* Writes the ids of a stack's locations, at most one for each frame, and returns how many. */
size_t pprof_locations(struct pprof_tables *tables, const struct profile *profile,
                       const struct profile_stack *stack, uint64_t *ids);

/* Points `message` at the finished tables. */
void pprof_tables_attach(struct pprof_tables *tables, PprofProfile *message);
void pprof_tables_deinit(struct pprof_tables *tables);

#endif
