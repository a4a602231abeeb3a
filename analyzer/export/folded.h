/* Writes folded stacks, the input of flame graph tools: "main;serve;parse 1200", a line a stack. */
#ifndef STACKREEL_ANALYZER_EXPORT_FOLDED_H
#define STACKREEL_ANALYZER_EXPORT_FOLDED_H

#include "analyzer/profile/profile.h"

/* Stacks with the same function names are one line. Write errors are left on the stream. */
void folded_write(FILE *stream, const struct profile *profile, const struct tally *tally);

#endif
