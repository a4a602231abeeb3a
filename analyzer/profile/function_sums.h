/* Sums stacks by function. */
#ifndef STACKREEL_ANALYZER_PROFILE_FUNCTION_SUMS_H
#define STACKREEL_ANALYZER_PROFILE_FUNCTION_SUMS_H

#include "analyzer/profile/profile.h"
#include "analyzer/profile/tally.h"

struct function_sum {
    size_t last_row; /* from 1; 0 if the function is in no stack of the tally */
    int64_t self;
    int64_t total; /* recursion counts once */
};

/* An array from malloc, indexed as `profile->functions`. */
struct function_sum *sum_functions(const struct profile *profile, const struct tally *tally);

#endif
