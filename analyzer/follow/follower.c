/* Follows a path: waits for its log, keeps up with it, starts again if it is replaced, and makes
 * the last answer exact. */
#include <errno.h>

#include "analyzer/follow/snapshot.h"
#include "analyzer/profile/own_code.h"
#include "analyzer/profile/recordings.h"
#include "common/clock.h"
#include "common/memory.h"

/* A small ring may turn many times between two answers. */
#define POLL_INTERVAL (20 * MILLISECOND)

struct follower {
    struct follow_options options;
    struct resolver *resolver;
    struct running_totals *totals; /* NULL until the log is there */
    struct follow_status status;
    bool has_caught_up; /* with this log, at some time */
};

static bool check_filter(const struct follow_options *options, struct reel_error *error)
{
    const struct filter *filter = &options->filter;
    if (filter->slower_than.percentile > 0)
        return reel_fail(error, ENOTSUP,
                         "--follow cannot take a percentile for --slower-than: each new span moves "
                         "it, and past events are not kept; give a time, such as 20ms");
    const struct kind *level = level_kind_named(options->kind);
    if (!level || level->shape != KIND_PEAK || (!filter->last_ns && !filter->span))
        return true;
    return reel_fail(error, ENOTSUP,
                     "--follow cannot take %s for the kind %s, as it keeps no freed blocks; follow "
                     "the kind %s, or leave out --follow",
                     filter->span ? "--span" : "--last", level->name,
                     level->sampling == REEL_SAMPLING_HEAP ? "inuse" : "mapped");
}

struct follower *follower_create(const struct follow_options *options, struct reel_error *error)
{
    end_when_any_allocation_fails();
    struct resolver *resolver =
        check_filter(options, error) ? resolver_create(options->symbols, error) : NULL;
    if (!resolver)
        return NULL;
    struct follower follower = {*options, .resolver = resolver};
    return must_copy(&follower, sizeof follower);
}

void follower_destroy(struct follower *follower)
{
    if (!follower)
        return;
    running_totals_destroy(follower->totals);
    resolver_destroy(follower->resolver);
    free(follower);
}

/* The new log may be of other binaries. */
static bool start_again(struct follower *follower, struct reel_error *error)
{
    running_totals_destroy(follower->totals);
    resolver_destroy(follower->resolver);
    follower->totals = NULL;
    follower->has_caught_up = false;
    follower->status.replacements++;
    return (follower->resolver = resolver_create(follower->options.symbols, error));
}

static bool apply_library_rules(const struct follower *follower, struct profile *profile,
                                struct reel_error *error)
{
    profile->stored_rules = resolver_library_rules(follower->resolver);
    if (!profile_load_library_rules(profile, error))
        return false;
    if (follower->options.symbols->charge == CHARGE_OWN)
        profile_charge_own_code(profile, profile->library_rules);
    return true;
}

static struct profile *take_snapshot(const struct follower *follower, struct reel_error *error)
{
    struct profile *profile = snapshot_create(follower->totals, follower->options.path, error);
    if (!profile || apply_library_rules(follower, profile, error))
        return profile;
    profile_close(profile);
    return NULL;
}

static enum reel_tail_state read_and_fold(struct follower *follower, struct reel_error *error)
{
    enum reel_tail_state state = running_totals_read(follower->totals, error);
    if ((state != REEL_TAIL_READ && state != REEL_TAIL_IDLE) ||
        !running_totals_should_fold(follower->totals, state == REEL_TAIL_READ))
        return state;
    struct profile *snapshot = take_snapshot(follower, error);
    if (!snapshot)
        return REEL_TAIL_FAILED;
    running_totals_fold(follower->totals, snapshot);
    profile_close(snapshot);
    return state;
}

static enum reel_tail_state step(struct follower *follower, struct reel_error *error)
{
    const struct follow_options *options = &follower->options;
    if (!follower->totals) {
        struct reel_tail *tail = reel_tail_open(options->path, error);
        if (!tail)
            return error->code == ENOENT ? REEL_TAIL_IDLE : REEL_TAIL_FAILED;
        follower->totals =
            running_totals_create(tail, follower->resolver, options->kind, &options->filter);
    }
    enum reel_tail_state state = read_and_fold(follower, error);
    if (state != REEL_TAIL_REPLACED)
        return state;
    return start_again(follower, error) ? REEL_TAIL_READ : REEL_TAIL_FAILED;
}

/* Whether the file still has all that the totals cover from this time on. */
static bool log_reaches_back_to(const struct follower *follower, int64_t from_ns)
{
    const struct reel_summary *ours = follower->totals->summary;
    struct reel_error error;
    struct reel_tail *tail = reel_tail_open(follower->options.path, &error);
    if (!tail)
        return false;
    const struct reel_summary *now = reel_tail_summary(tail);
    while (!now->recording.host &&
           reel_tail_read(tail, &(struct reel_tail_visitor){0}, &error) == REEL_TAIL_READ)
        continue;
    bool reaches = now->log_id == ours->log_id && now->recording.host &&
                   now->complete_from_ns <= MAX(from_ns, ours->complete_from_ns);
    reel_tail_close(tail);
    return reaches;
}

/* Only now is it known where the last part begins, which was somewhere in a slice. */
static bool sum_last_part_again(struct follower *follower, struct window bounds,
                                struct reel_error *error)
{
    struct filter filter = follower->options.filter;
    filter.from_ns = bounds.from_ns;
    filter.last_ns = 0;
    struct reel_tail *tail = reel_tail_open(follower->options.path, error);
    if (!tail)
        return false;
    running_totals_destroy(follower->totals);
    follower->totals =
        running_totals_create(tail, follower->resolver, follower->options.kind, &filter);
    enum reel_tail_state state;
    while ((state = read_and_fold(follower, error)) != REEL_TAIL_ENDED) {
        if (state == REEL_TAIL_REPLACED)
            return reel_fail(error, ESTALE, "%s was replaced as it ended", follower->options.path);
        if (state == REEL_TAIL_FAILED)
            return false;
        if (state == REEL_TAIL_IDLE)
            nanosleep(&(struct timespec){.tv_nsec = POLL_INTERVAL}, NULL);
    }
    return true;
}

/* A wrap carries what is live, and what was at the peak. */
static bool needs_no_past(const struct running_totals *totals)
{
    return totals->kind_name && totals->level_kind && !filter_limits_time(&totals->filter) &&
           !totals->filter.span;
}

static bool finish(struct follower *follower, struct reel_error *error)
{
    const struct filter *filter = &follower->options.filter;
    int64_t duration_ns = follower->totals->summary->duration_ns;
    struct window bounds = filter_bounds(filter, duration_ns);
    int64_t sliced_from_ns = sums_start(&follower->totals->sums, duration_ns);
    bool is_rounded = filter->last_ns && MAX(sliced_from_ns, filter->from_ns) < bounds.from_ns;
    bool is_whole = log_reaches_back_to(follower, bounds.from_ns);
    follower->status.exceeds_log = !is_whole && !needs_no_past(follower->totals);
    return !is_rounded || !is_whole || sum_last_part_again(follower, bounds, error);
}

static void update_status(struct follower *follower, enum reel_tail_state state)
{
    const struct running_totals *totals = follower->totals;
    struct follow_status *status = &follower->status;
    if (!totals || !totals->summary->recording.host) {
        status->state = FOLLOW_WAITING;
        return;
    }
    status->state = state == REEL_TAIL_ENDED  ? FOLLOW_ENDED
                    : state == REEL_TAIL_IDLE ? FOLLOW_RUNNING
                                              : FOLLOW_BEHIND;
    status->duration_ns = totals->summary->duration_ns;
    status->from_ns = MAX(MAX(totals->filter.from_ns, totals->summary->complete_from_ns),
                          sums_start(&totals->sums, status->duration_ns));
}

const struct follow_status *follower_read(struct follower *follower, int64_t wait_ns,
                                          struct reel_error *error)
{
    int64_t due = saturating_add(monotonic_ns(), wait_ns);
    enum reel_tail_state state;
    while ((state = step(follower, error)) == REEL_TAIL_READ || state == REEL_TAIL_IDLE) {
        int64_t now = monotonic_ns();
        if (state == REEL_TAIL_READ) {
            /* The block that came just as the answer was due is no sign of being behind. */
            if (now - POLL_INTERVAL >= due)
                break;
            continue;
        }
        bool is_first_answer = follower->totals && !follower->has_caught_up;
        follower->has_caught_up = follower->totals;
        if (is_first_answer || now >= due)
            break;
        struct timespec pause = timespec_of(MIN(POLL_INTERVAL, due - now));
        nanosleep(&pause, NULL);
    }
    if (state == REEL_TAIL_FAILED || (state == REEL_TAIL_ENDED && !finish(follower, error)))
        return NULL;
    update_status(follower, state);
    return &follower->status;
}

static void add_advice(const struct follower *follower, struct profile *profile)
{
    running_totals_weigh_modules(follower->totals);
    struct text_stream advice;
    report_modules(&follower->totals->modules, text_stream_open(&advice));
    profile->summary.advice = profile_keep(profile, text_stream_close(&advice));
    resolver_check_rules(follower->resolver, profile_keep_rule_warning, profile);
    profile_check_library_rules(profile, profile->library_rules->default_count, profile);
}

struct profile *follower_profile(struct follower *follower, struct reel_error *error)
{
    const struct follow_options *options = &follower->options;
    bool has_ended = follower->status.state == FOLLOW_ENDED;
    struct profile *profile = take_snapshot(follower, error);
    if (!profile)
        return NULL;
    profile->choice = options->filter.recordings;
    if (!profile_choose_recordings(profile, error)) {
        profile_close(profile);
        return NULL;
    }
    if (!has_ended)
        return profile;
    if (running_totals_are_doubtful(follower->totals) && !follower->status.exceeds_log &&
        log_reaches_back_to(follower, FOREVER)) {
        profile_close(profile);
        return profile_open(options->path, options->symbols, &options->filter.recordings,
                            FOR_SELECTION, error);
    }
    add_advice(follower, profile);
    return profile;
}
