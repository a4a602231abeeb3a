/* What every store does alike when it is read. */
#ifndef STACKREEL_ANALYZER_STORE_READING_H
#define STACKREEL_ANALYZER_STORE_READING_H

#include "analyzer/store/store.h"

/* The enum's value that has this name in one of store.h's lists; `count` if none has. */
unsigned index_of_name(const char *name, const char *const *names, unsigned count);

bool format_is_log(const char *format);
enum origin origin_of_module(const char *path, const char *debug_info);
void recording_add_loss(struct recording *recording, struct loss loss);

/* Whether the sums that were stored for whole recordings can answer, but for states. */
bool selection_takes_all_events(const struct profile *profile, const struct selection *selection);

/* The key has a stored stack. */
void selection_add(const struct profile *profile, struct selection *selection, struct tally_key key,
                   const struct amount *amount);

/* A log's level is computed from other events. An import gives it as it is. */
static inline bool level_is_computed(const struct kind *kind, const struct recording *recording)
{
    return recording->is_log && is_level_of_blocks(kind);
}

/* When a level is taken. */
struct moment {
    int64_t time_ns;       /* NO_TIME if nothing is selected */
    int64_t leaks_from_ns; /* what a process leaves that ends from then on is in use */
};

/* False if it is a peak that the store must search the windows for; `time_ns` is then left to it.
 */
bool moment_of_level(const struct kind *kind, const struct recording *recording,
                     window_list windows, struct moment *moment);

#endif
