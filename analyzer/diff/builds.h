/* A function without a symbol is known by its address, which means nothing in another build. There
 * it would seem new, and so a regression; such functions are compared as one. */
#ifndef STACKREEL_ANALYZER_DIFF_BUILDS_H
#define STACKREEL_ANALYZER_DIFF_BUILDS_H

#include "analyzer/diff/comparison.h"

/* For each module of the side's profile, whether the other side surely has the same build. From
 * malloc; NULL if both are one profile. */
bool *find_shared_builds(const struct side *side, const struct side *other);

const char *comparable_name(const struct profile *profile, const struct profile_location *location,
                            const bool *is_shared);

#endif
