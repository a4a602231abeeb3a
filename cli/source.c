#include "cli/source.h"

#include <errno.h>

#include "cli/command.h"
#include "common/units.h"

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

const char *cli_filter_pid(const char *value, void *target)
{
    struct filter *filter = target;
    return reel_parse_count(value, 1, UINT32_MAX, &filter->pid) ? NULL : "a process id";
}

struct profile *cli_open_profile(const char *path, const struct symbol_options *symbols,
                                 enum purpose purpose, struct reel_error *error)
{
    struct profile *profile = profile_open(path, symbols, purpose, error);
    if (profile) {
        fputs(profile_summary(profile)->advice, stderr);
        profile_warn_of_options(profile, cli_warn);
    }
    return profile;
}

bool cli_open_output(struct output *output, const char *path, const char *const *inputs,
                     size_t input_count, struct reel_error *error)
{
    if (!output_open(output, path, inputs, input_count, error))
        return false;
    if (output->is_direct || input_type_of(path) != INPUT_LOG)
        return true;
    output_discard(output);
    return reel_fail(error, EEXIST, "cannot write %s: it holds a recording, which would be lost",
                     path);
}
