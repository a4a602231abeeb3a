/* Each recording over time. */
#ifndef STACKREEL_ANALYZER_REPORT_TIMELINE_H
#define STACKREEL_ANALYZER_REPORT_TIMELINE_H

#include "analyzer/store/profile.h"
#include "analyzer/store/sql.h"
#include "common/text/json.h"

/* Writes the member "recordings". One without times has no lanes. */
void timeline_write(const struct profile *profile, struct sql *sql, struct json *json);

#endif
