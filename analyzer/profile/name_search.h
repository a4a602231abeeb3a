/* Looks for a name that a user typed among those that a profile has, and explains a miss. */
#ifndef STACKREEL_ANALYZER_PROFILE_NAME_SEARCH_H
#define STACKREEL_ANALYZER_PROFILE_NAME_SEARCH_H

#include "common/error.h"
#include "common/text/suggest.h"

/* Starts zeroed, but for `suggestion.typed`. */
struct name_search {
    struct suggestion suggestion;
    bool found;
    size_t count;
    char listed[400];
    char *longer; /* a hint at the first name that holds the typed one, as ns::f(int) does f */
};

/* A name_visitor, whose argument is the search. */
bool name_search_consider(void *argument, const char *known);

/* Frees the search. Unless the name was found, fails with "PATH has no WHAT 'NAME' (it has ...)".
 */
bool name_search_finish(struct name_search *search, const char *path, const char *what,
                        struct reel_error *error);

#endif
