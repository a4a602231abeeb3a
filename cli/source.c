#include "cli/source.h"

#include <errno.h>
#include <string.h>

#include "cli/command.h"

const char *cli_filter_from(const char *value, void *target)
{
    struct filter *filter = target;
    const char *expected = cli_time(value, &filter->from_ns);
    cli_check_time_unit("--from", value, CLI_LONG_TIME);
    bool is_empty = filter->to_ns && filter->from_ns >= filter->to_ns;
    return expected ? expected : is_empty ? "a time before that of --to" : NULL;
}

const char *cli_filter_to(const char *value, void *target)
{
    struct filter *filter = target;
    const char *expected = cli_time(value, &filter->to_ns);
    cli_check_time_unit("--to", value, CLI_LONG_TIME);
    if (expected || filter->to_ns > filter->from_ns)
        return expected;
    return filter->from_ns ? "a time after that of --from" : "a time above zero";
}

const char *cli_filter_last(const char *value, void *target)
{
    return cli_length("--last", value, &((struct filter *)target)->last_ns);
}

const char *cli_filter_state(const char *value, void *target)
{
    struct filter *filter = target;
    for (filter->state = REEL_STATE_RUNNING; filter->state <= REEL_STATE_BLOCKED; filter->state++)
        if (strcmp(value, thread_state_names[filter->state]) == 0)
            return NULL;
    return "running, runnable or blocked";
}

const char *cli_filter_idle(const char *value, void *target)
{
    static const char *const names[] = {
        [IDLE_WITH] = "with", [IDLE_WITHOUT] = "without", [IDLE_ONLY] = "only"};
    struct filter *filter = target;
    for (filter->idle = IDLE_WITH; filter->idle <= IDLE_ONLY; filter->idle++)
        if (strcmp(value, names[filter->idle]) == 0)
            return NULL;
    return "with, without or only";
}

const char *cli_filter_slower_than(const char *value, void *target)
{
    static const char expected[] = "a time such as 20ms, or a percentile below 100 such as p99.9";
    struct slowness *limit = &((struct filter *)target)->slower_than;
    *limit = (struct slowness){.is_given = true};
    if (value[0] != 'p') {
        cli_check_time_unit("--slower-than", value, 1);
        return cli_time(value, &limit->ns) ? expected : NULL;
    }
    char *end;
    limit->percentile = strtod(value + 1, &end);
    bool is_number = !*end && !value[1 + strspn(value + 1, "0123456789.")];
    return is_number && limit->percentile > 0 && limit->percentile < 100 ? NULL : expected;
}

const char *cli_filter_frames(const char *value, void *target)
{
    struct filter *filter = target;
    filter->managed_only = strcmp(value, "managed") == 0;
    return filter->managed_only || strcmp(value, "all") == 0 ? NULL : "all or managed";
}

const char *cli_host(const char *value, void *target)
{
    return *value ? cli_text(value, target) : "a name";
}

void cli_settle_names(struct recording_names *names)
{
    struct strings *tags = &names->tags;
    size_t kept = 0;
    for (size_t i = 0; i < tags->count; i++) {
        size_t at = 0;
        while (at < kept && !tags_share_key(tags->items[at], tags->items[i]))
            at++;
        if (at == kept)
            tags->items[kept++] = tags->items[i];
        else
            cli_replace_value("a key of --tag", tags->items[i], &tags->items[at]);
    }
    tags->count = kept;
}

const char *cli_check_base(const struct analysis *analysis)
{
    if (analysis->base && analysis->inputs.count > 1)
        return "--base goes with one input, the later snapshot";
    if (analysis->base && input_type_of(analysis->inputs.items[0]) != INPUT_OTHER)
        return "--base is for other tools' snapshots; for part of a log, give --phase, --from or "
               "--to to top or export";
    return NULL;
}

struct profile *cli_open_profile(const char *path, const struct symbol_options *symbols,
                                 const struct filter *filter, enum purpose purpose,
                                 struct reel_error *error)
{
    struct profile *profile = profile_open(path, symbols, &filter->recordings, purpose, error);
    if (profile) {
        fputs(profile_summary(profile)->advice, stderr);
        profile_warn_of_options(profile, cli_warn);
    }
    return profile;
}

void cli_explain_idle_time(void)
{
    cli_say(stderr, "stackreel: time in which threads waited for work is left out; see it with "
                    "--idle only or --idle with");
}

bool cli_open_output(struct output *output, const char *path, const char *const *inputs,
                     size_t input_count, struct reel_error *error)
{
    if (!output_open(output, path, inputs, input_count, error))
        return false;
    enum input_type type = output->is_direct ? INPUT_OTHER : input_type_of(path);
    if (type != INPUT_LOG && type != INPUT_PERF_DATA)
        return true;
    output_discard(output);
    return reel_fail(error, EEXIST, "cannot write %s: it holds a recording, which would be lost",
                     path);
}
