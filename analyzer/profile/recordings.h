/* --host and --tag choose recordings when a profile is opened. From then on its summary lists only
 * those, and it answers as a store of nothing else would. Ids stay as they are in the store. */
#ifndef STACKREEL_ANALYZER_PROFILE_RECORDINGS_H
#define STACKREEL_ANALYZER_PROFILE_RECORDINGS_H

#include "analyzer/profile/profile.h"

/* Drops the recordings that `profile->choice` leaves out, sums the kinds of the rest, and sets
 * `is_partial` if it dropped any. The recordings need their tags and their kinds. A failure changes
 * nothing and a second call does nothing, so a store may call it early, to load less. */
bool profile_choose_recordings(struct profile *profile, struct reel_error *error);

/* NULL if there is none with this id, or it was not chosen. */
struct recording *profile_recording(const struct profile *profile, int64_t id);

/* Its place in the summary, which must have it. */
static inline size_t profile_recording_index(const struct profile *profile, int64_t id)
{
    return (size_t)(profile_recording(profile, id) - profile->summary.recordings.items);
}

/* From malloc, as "host a or b, run=7". */
char *recording_choice_text(const struct recording_choice *choice);

#endif
