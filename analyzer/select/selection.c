/* Checks what a caller names against a profile, and asks its store. */
#include <errno.h>
#include <string.h>

#include "analyzer/profile/managed.h"
#include "analyzer/profile/name_search.h"
#include "analyzer/profile/thread_choice.h"
#include "analyzer/store/store.h"
#include "common/memory.h"
#include "common/text/quantity.h"

static bool require_name(const struct profile *profile, enum name_list list, const char *what,
                         const char *name, struct reel_error *error)
{
    struct name_search search = {.suggestion.typed = name};
    profile->store->type->list_names(profile, list, name_search_consider, &search);
    bool is_found = name_search_finish(&search, profile->path, what, error);
    return store_check(profile->store, error) && is_found;
}

bool profile_require_function(const struct profile *profile, const char *name,
                              struct reel_error *error)
{
    if (profile->store->type->has_function(profile, name))
        return true;
    struct name_search search = {.suggestion.typed = name};
    profile->store->type->list_names(profile, NAMES_OF_FUNCTIONS, name_search_consider, &search);
    if (store_check(profile->store, error))
        reel_error_set(error, ENOENT, "%s has no function '%s'%s", profile->path, name,
                       search.longer ? search.longer : search.suggestion.text);
    free(search.longer);
    return false;
}

static bool check_threads(const struct profile *profile, const struct filter *filter,
                          struct reel_error *error)
{
    struct thread_choice choice;
    thread_choice_init(&choice, profile, filter);
    bool ok = true;
    for (size_t i = 0; ok && i < filter->threads.count; i++)
        ok = choice.found[i].matches || require_name(profile, NAMES_OF_THREADS, "thread named",
                                                     filter->threads.items[i], error);
    thread_choice_deinit(&choice);
    return ok;
}

static bool check_times(const struct profile *profile, const struct filter *filter,
                        struct reel_error *error)
{
    int64_t longest = -1;
    for (size_t i = 0; i < profile->summary.recordings.count; i++)
        if (profile->summary.recordings.items[i].is_log)
            longest = MAX(longest, profile->summary.recordings.items[i].duration_ns);
    if (longest < 0)
        return reel_fail(error, EINVAL,
                         "%s holds only imported profiles, whose samples have no times",
                         profile->path);
    if (filter->from_ns > longest)
        return reel_fail(error, ERANGE, "%s lasts only %s, so nothing comes after %s",
                         profile->path, time_text(longest), time_text(filter->from_ns));
    return !filter->last_ns || (!filter->phase && !filter->to_ns) ||
           filter_extent(filter, &profile->summary).last_ns > 0 ||
           reel_fail(error, ERANGE, "the last %s of %s, which lasts %s, lie outside %s",
                     time_text(filter->last_ns), profile->path, time_text(longest),
                     filter->phase ? "that phase" : "the time up to --to");
}

static bool check_span(const struct profile *profile, const struct filter *filter,
                       struct reel_error *error)
{
    if (!require_name(profile, NAMES_OF_SPANS, "span", filter->span, error))
        return false;
    int64_t limit_ns = profile_span_limit(profile, filter);
    return store_check(profile->store, error) &&
           (limit_ns != FOREVER || filter->slower_than.percentile == 0 ||
            reel_fail(error, ENODATA, "%s has no finished span '%s' to take a percentile of",
                      profile->path, filter->span));
}

int64_t profile_span_limit(const struct profile *profile, const struct filter *filter)
{
    return profile->store->type->span_limit(profile, filter);
}

/* With a NULL kind, any kind that has states will do. */
static bool check_activity(const struct profile *profile, const struct kind *kind,
                           const struct filter *filter, struct reel_error *error)
{
    const struct kind *wall = profile_builtin(profile, BUILTIN_WALL);
    if ((!filter->state && filter->idle != IDLE_ONLY) ||
        (kind ? kind_has_states(kind) : wall != NULL))
        return true;
    const char *option = filter->state ? "--state" : "--idle only";
    if (!wall)
        return reel_fail(error, EINVAL, "%s needs wall time, which %s lacks; record with -e wall",
                         option, profile->path);
    return reel_fail(error, EINVAL,
                     "%s needs wall time, and the kind '%s' has no states; give --kind %s", option,
                     kind->name, wall->name);
}

bool profile_check_filter(const struct profile *profile, const struct filter *filter,
                          struct reel_error *error)
{
    if (filter->managed_only && !profile_has_managed_frames(profile))
        return reel_fail(error, ENOENT,
                         "--frames managed needs frames of Python or of generated code, and %s has "
                         "none",
                         profile->path);
    if (filter->phase && !require_name(profile, NAMES_OF_PHASES, "phase", filter->phase, error))
        return false;
    if (!check_threads(profile, filter, error))
        return false;
    for (size_t i = 0; i < filter->labels.count; i++)
        if (!require_name(profile, NAMES_OF_LABELS, "label", filter->labels.items[i], error))
            return false;
    if (!check_activity(profile, NULL, filter, error) ||
        (filter->span && !check_span(profile, filter, error)))
        return false;
    for (size_t i = 0; i < filter->pids.count; i++) {
        char pid[24];
        snprintf(pid, sizeof pid, "%d", filter->pids.items[i]);
        if (!require_name(profile, NAMES_OF_PROCESSES, "process", pid, error))
            return false;
    }
    return (!filter->from_ns && !filter->to_ns && !filter->last_ns) ||
           check_times(profile, filter, error);
}

bool profile_extent(const struct profile *profile, const struct filter *filter,
                    struct extent *extent, struct reel_error *error)
{
    *extent = filter_extent(filter, &profile->summary);
    return profile_check_filter(profile, filter, error);
}

void profile_sum(const struct profile *profile, struct selection *selection)
{
    profile->store->type->select(profile, selection, 1);
    selection->extent = filter_extent(&selection->filter, &profile->summary);
}

bool profile_select(const struct profile *profile, struct selection *selection,
                    struct reel_error *error)
{
    if (!check_activity(profile, selection->kind, &selection->filter, error) ||
        !profile_check_filter(profile, &selection->filter, error))
        return false;
    profile_sum(profile, selection);
    return store_check(profile->store, error);
}

static int most_frequent_first(const void *left, const void *right)
{
    const struct span_total *a = left, *b = right;
    return REEL_COMPARE(b->count, a->count) ?: strcmp(a->name, b->name);
}

bool profile_sum_spans(struct profile *profile, span_totals *totals, struct reel_error *error)
{
    *totals = (span_totals){0};
    profile->store->type->sum_spans(profile, totals);
    reel_array_sort(totals, most_frequent_first);
    return store_check(profile->store, error);
}

bool profile_query(const struct profile *profile, const char *sql, const struct filter *filter,
                   const struct query_handler *handler, struct reel_error *error)
{
    if (filter && !profile_check_filter(profile, filter, error))
        return false;
    profile->store->type->query(profile, sql, filter, handler);
    return store_check(profile->store, error);
}
