/* Finds what a mistyped word was meant to be:
 *
 *     struct suggestion suggestion = {.typed = word};
 *     for each valid name: suggestion_consider(&suggestion, name);
 *     printf("unknown kind '%s'%s", word, suggestion.text); */
#ifndef STACKREEL_COMMON_TEXT_SUGGEST_H
#define STACKREEL_COMMON_TEXT_SUGGEST_H

#include <stddef.h>

struct suggestion {
    const char *typed;
    size_t distance;
    char text[320]; /* "; did you mean 'NAME'?", or "" if no candidate was close */
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);

#endif
