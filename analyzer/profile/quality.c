/* What a profile lacks, and which of that a user is told. */
#include <string.h>

#include "analyzer/profile/profile.h"
#include "common/memory.h"
#include "common/text/quantity.h"
#include "common/text/strings.h"

/* A gap is a missing part of a log. Any other loss is of single events or frames. */
static bool is_gap(const struct loss *loss)
{
    return has_prefix(loss->reason, "damaged") || strcmp(loss->reason, "log_not_finished") == 0;
}

#define add_gap(profile, ...)                                                                      \
    array_push(&(profile)->quality.gaps, profile_keep(profile, must_format(__VA_ARGS__)))

static void assess_times(struct profile *profile, const struct recording *recording)
{
    if (recording->complete_from_ns > profile->quality.complete_from_ns)
        profile->quality.complete_from_ns = recording->complete_from_ns;
    if (recording->complete_from_ns > 0)
        add_gap(profile,
                "%s wrapped: its data is complete from %s of %s; record with a larger --size to "
                "keep more",
                recording->source, time_text(recording->complete_from_ns),
                time_text(recording->duration_ns));
    if (recording->state == RECORDING_RUNNING)
        add_gap(profile, "%s was still being written; this is its first %s", recording->source,
                time_text(recording->duration_ns));
}

static void assess_losses(struct profile *profile, struct recording *recording)
{
    for (size_t i = 0; i < recording->losses.count; i++) {
        const struct loss *loss = &recording->losses.items[i];
        recording->has_damaged_parts |= strcmp(loss->reason, "damaged_log_blocks") == 0;
        if (is_gap(loss))
            add_gap(profile, "%s: %s (%s): %s", recording->source, loss->reason,
                    count_text(loss->count), loss->meaning ? loss->meaning : "");
    }
}

void profile_assess(struct profile *profile)
{
    for (size_t i = 0; i < profile->summary.recordings.count; i++)
        assess_times(profile, &profile->summary.recordings.items[i]);
    for (size_t i = 0; i < profile->summary.recordings.count; i++)
        assess_losses(profile, &profile->summary.recordings.items[i]);
}

/* Losses are told when inputs are analyzed, and a summary lists them itself. Gaps are told every
 * time, except to a query on a database, which can ask. */
void profile_warn(const struct profile *profile, warn_function *warn)
{
    const struct quality *quality = &profile->quality;
    if (profile->ignored_symbols)
        warn(
            "%s is already analyzed: --binary, --debug-dir, --sysroot and --rules do not change it",
            profile->path);
    if (profile->was_analyzed || profile->purpose != FOR_QUERY)
        for (size_t i = 0; i < quality->gaps.count; i++)
            warn("%s", quality->gaps.items[i]);
    if (!profile->was_analyzed || profile->purpose == FOR_SUMMARY)
        return;
    for (size_t i = 0; i < quality->losses.count; i++) {
        const struct loss *loss = &quality->losses.items[i];
        if (!is_gap(loss))
            warn("%s (%s)%s%s", loss->reason, count_text(loss->count), loss->meaning ? ": " : "",
                 loss->meaning ? loss->meaning : "");
    }
}
