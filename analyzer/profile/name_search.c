#include "analyzer/profile/name_search.h"

#include <errno.h>
#include <string.h>

#include "common/memory.h"

enum {
    MOST_LISTED = 8
};

bool name_search_consider(void *argument, const char *known)
{
    struct name_search *search = argument;
    const char *typed = search->suggestion.typed;
    suggestion_consider(&search->suggestion, known);
    if (!search->longer && strstr(known, typed))
        search->longer = must_format("; did you mean '%s'?", known);
    if (search->count <= MOST_LISTED) {
        size_t used = strlen(search->listed);
        snprintf(search->listed + used, sizeof search->listed - used, "%s%s",
                 search->count ? ", " : "", search->count < MOST_LISTED ? known : "...");
    }
    search->count++;
    search->found = strcmp(known, typed) == 0;
    return !search->found;
}

bool name_search_finish(struct name_search *search, const char *path, const char *what,
                        struct reel_error *error)
{
    free(search->longer);
    return search->found ||
           reel_fail(error, ENOENT, "%s has no %s '%s' (it has %s)%s", path, what,
                     search->suggestion.typed, search->count ? search->listed : "none",
                     search->suggestion.text);
}
