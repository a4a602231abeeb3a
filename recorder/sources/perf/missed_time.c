#include "recorder/sources/perf/missed_time.h"

#include <math.h>
#include <sys/param.h>

#include "common/clock.h"

#define CPU_BETWEEN_READINGS_NS (10 * MILLISECOND)

/* More than this is not a switch's, but that of lost samples. It stays counted as unsampled. */
#define MOST_NS_PER_SWITCH 20000

/* A sample takes one period, or more if this many samples would not use up what is owed. */
#define MOST_SHARES 16

/* An excess is let pass up to this share of the time, plus this many standard deviations. */
#define HARMLESS_SHARE 0.02
#define HARMLESS_DEVIATIONS 3

/* A harmless history of this many periods is halved, or it would hide a later excess. Dropping all
 * of it would give chance a new try each time. */
#define LONGEST_HISTORY 20000

bool missed_time_comes_due(const struct missed_time *missed, int64_t charged_ns)
{
    return !missed->is_due && charged_ns - missed->read_at_ns >= CPU_BETWEEN_READINGS_NS;
}

void missed_time_review(struct missed_time *missed, const struct proc_schedule *schedule,
                        int64_t charged_ns, int64_t lag_ns, bool is_claimed)
{
    missed->is_due = false;
    missed->read_at_ns = charged_ns;
    if (!schedule)
        return;
    if (missed->lacks_origin) {
        missed->origin_ns = schedule->cpu_ns - charged_ns;
        missed->judged.charged_ns = charged_ns;
        missed->judged.excess_ns = 0;
    }
    missed->lacks_origin = false;
    int64_t gap_ns = schedule->cpu_ns - missed->origin_ns - charged_ns;
    int64_t most_ns = (int64_t)(schedule->switches - missed->switches) * MOST_NS_PER_SWITCH;
    missed->owed_ns = is_claimed ? MAX(0, MIN(gap_ns - lag_ns, missed->owed_ns + most_ns)) : 0;
    missed->excess_ns = missed->owed_ns - gap_ns;
    missed->switches = schedule->switches;
}

bool missed_time_shows_excess(struct missed_time *missed, int64_t period_ns)
{
    int64_t span_ns = MAX(0, missed->read_at_ns - missed->judged.charged_ns);
    int64_t excess_ns = missed->excess_ns - missed->judged.excess_ns;
    double over_ns = (double)excess_ns - HARMLESS_SHARE * (double)span_ns;
    if (over_ns <= 0 && span_ns >= LONGEST_HISTORY * period_ns) {
        missed->judged.charged_ns += span_ns / 2;
        missed->judged.excess_ns += excess_ns / 2;
    }
    if (over_ns <= HARMLESS_DEVIATIONS * sqrt((double)span_ns * (double)period_ns))
        return false;
    missed->judged.charged_ns = missed->read_at_ns;
    missed->judged.excess_ns = missed->excess_ns;
    return true;
}

int64_t missed_time_claim(struct missed_time *missed, int64_t period_ns)
{
    if (!period_ns || missed->owed_ns < period_ns)
        return 0;
    int64_t share_ns = MAX(1, missed->owed_ns / period_ns / MOST_SHARES) * period_ns;
    missed->owed_ns -= share_ns;
    return share_ns;
}
