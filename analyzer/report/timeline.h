/* Each recording over time. */
#ifndef STACKREEL_ANALYZER_REPORT_TIMELINE_H
#define STACKREEL_ANALYZER_REPORT_TIMELINE_H

#include "analyzer/profile/profile.h"
#include "common/text/json.h"

/* Writes the member "recordings". One without times has no tracks. A failure is left in the store.
 */
void timeline_write(const struct profile *profile, struct json *json);

#endif
