/* What is live, or was at the peak, kept up to date as blocks come and go. It gives what
 * profile/live.h defines, but holds only the live blocks of running processes. */
#ifndef STACKREEL_ANALYZER_FOLLOW_LEVEL_H
#define STACKREEL_ANALYZER_FOLLOW_LEVEL_H

#include "analyzer/follow/accounts.h"
#include "analyzer/follow/sums.h"
#include "analyzer/profile/filter.h"
#include "analyzer/profile/live.h"

/* Of a built-in level. A peak takes no `last_ns`. `accounts` is told of every change. */
struct level *level_create(const struct kind *kind, int64_t last_ns, struct accounts *accounts);
void level_destroy(struct level *level);

/* Due before each batch of changes. `windows` must last until the next call. */
void level_prepare(struct level *level, const window_list *windows);

/* Every block counts towards the peak's moment, but only one that is admitted is in the sums. */
void level_allocate(struct level *level, uint64_t id, struct reel_process *process,
                    const struct event_row *block);
void level_admit(struct level *level, uint64_t id);
void level_free(struct level *level, uint64_t id, int64_t time_ns);

/* No more changes will come. */
void level_finish(struct level *level);

/* Of a peak: the highest so far. The second takes that over from an earlier level, once the blocks
 * that were live there have been allocated here. */
struct peak level_peak(const struct level *level);
void level_resume(struct level *level, struct peak peak);

/* Adds the sums by stack to `tally`, under `key` otherwise. */
void level_gather(const struct level *level, int64_t now_ns, struct tally_key key,
                  struct tally *tally);

/* Its sums that may be folded. The second marks, by id, the stacks that it needs besides, and
 * returns the number of its blocks. */
struct running_sums *level_leftovers(struct level *level);
size_t level_mark_stacks(struct level *level, bool *is_used);

/* How many changes came too late for the sums to be sure. */
uint64_t level_late_changes(const struct level *level);

#endif
