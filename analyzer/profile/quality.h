/* What a profile lacks, and which of that a user is told. */
#ifndef STACKREEL_ANALYZER_PROFILE_QUALITY_H
#define STACKREEL_ANALYZER_PROFILE_QUALITY_H

#include "analyzer/profile/profile.h"

/* Fills in the profile's quality from its summary. */
void profile_assess(struct profile *profile);

#endif
