/* What a profile lacks: overwritten time, losses, and modules without debug information. */
#ifndef STACKREEL_ANALYZER_REPORT_GAPS_H
#define STACKREEL_ANALYZER_REPORT_GAPS_H

#include "analyzer/profile/profile.h"
#include "common/text/json.h"

/* Writes each as a Gap, into an open array. `prefix` goes before each subject. Modules are weighed
 * by `kind`, which is NULL in a profile without events. */
bool gaps_write(const struct profile *profile, const struct quality *quality,
                const struct kind *kind, const char *prefix, struct json *json,
                struct reel_error *error);

void gaps_write_one(const char *prefix, const char *subject, const char *extent,
                    const char *meaning, struct json *json);

#endif
