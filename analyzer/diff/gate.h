/* Whether missing data could change a gate's verdict. */
#ifndef STACKREEL_ANALYZER_DIFF_GATE_H
#define STACKREEL_ANALYZER_DIFF_GATE_H

#include "analyzer/diff/comparison.h"

/* Why the verdict cannot be trusted, as a phrase from malloc; NULL if it can. */
char *gate_doubt(const struct comparison *comparison);

#endif
