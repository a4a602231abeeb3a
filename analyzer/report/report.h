/* One HTML file that shows a profile or a comparison. Write errors are left on the stream. */
#ifndef STACKREEL_ANALYZER_REPORT_REPORT_H
#define STACKREEL_ANALYZER_REPORT_REPORT_H

#include <stdio.h>

#include "analyzer/diff/comparison.h"

/* `title` may be NULL. */
bool report_write(const struct profile *profile, const char *title, FILE *stream,
                  struct reel_error *error);
bool report_write_comparison(const struct comparison *comparison, const char *title, FILE *stream,
                             struct reel_error *error);

#endif
