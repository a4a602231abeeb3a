#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/names.h"
#include "cli/output_name.h"
#include "cli/source.h"
#include "common/text/progress.h"
#include "common/text/quantity.h"
#include "common/text/strings.h"

enum {
    LONGEST_SERIES = 100000
};

static const char help[] =
    "Usage: stackreel export FILE [--kind K] [--format pprof|folded|speedscope]\n"
    "                        [FILTER...] -o OUTPUT\n"
    "\n"
    "Writes one kind of a database or a log for other viewers. With a phase or a time window\n"
    "the result is a delta: what happened within it, and memory in use as at its end.\n"
    "\n"
    "Options:\n"
    "  -o, --output FILE    where to write; - for standard output\n"
    "  -k, --kind K         cpu, alloc, inuse, peak, mutex, block, a kind of the program's own\n"
    "                       (default: the first of these with samples), wall, holder, mapped,\n"
    "                       mapped_peak, or heap for alloc and inuse together\n"
    "  --format FORMAT      pprof; folded, the default for a .folded file; or speedscope, the\n"
    "                       default for a .speedscope.json file: each thread's events in order\n"
    "  --every TIME         write a series of deltas, numbered as cpu-0001.pb.gz\n" CLI_CHARGE_HELP
        CLI_FILTER_HELP CLI_SYMBOL_HELP "\n"
    "Examples:\n"
    "  stackreel export run.db --kind cpu -o cpu.pb.gz\n"
    "  stackreel export run.db --kind heap --phase steady -o heap.pb.gz\n"
    "  stackreel export run.db --kind cpu --every 10s -o cpu.pb.gz\n"
    "  stackreel export run.db --kind wall --last 10s -o wall.speedscope.json\n"
    "  stackreel export run.reel --format folded -o -\n";

struct export_job {
    const char *input, *output, *kind;
    enum export_format format;
    int64_t every_ns;
    struct filter filter;
    struct symbol_options symbols;
    struct profile *profile;
    struct exporter exporter;
};

static bool write_file(struct export_job *job, const struct filter *filter, const char *path,
                       struct reel_error *error)
{
    struct output output;
    if (!cli_open_output(&output, path, &job->input, 1, error))
        return false;
    bool ok = (job->format != EXPORT_PPROF || output_expect_binary(&output, error)) &&
              exporter_write(&job->exporter, filter, output.stream, error) &&
              output_commit(&output, error);
    output_discard(&output);
    return ok;
}

/* The number goes before the file name's first dot. */
static char *numbered(const char *path, int64_t number, int64_t count)
{
    const char *name = basename(path);
    const char *extension = *name ? strchrnul(name + 1, '.') : name;
    return must_format("%.*s-%0*d%s", (int)(extension - path), path, count > 9999 ? 6 : 4,
                       (int)number, extension);
}

static void announce_series(const char *path, int64_t count)
{
    char *first = numbered(path, 1, count), *last = numbered(path, count, count);
    char *next = numbered(path, count + 1, count);
    progress_clear();
    if (count == 1)
        cli_say(stderr, "Wrote %s", first);
    else
        cli_say(stderr, "Wrote %s files, %s to %s", count_text(count), first, last);
    if (access(next, F_OK) == 0)
        cli_warn("%s is left from an earlier, longer series", next);
    free(next);
    free(last);
    free(first);
}

static bool write_series(struct export_job *job, struct reel_error *error)
{
    struct filter filter = job->filter;
    if (!filter.to_ns)
        filter.to_ns = FOREVER; /* asking for a time refuses imports, which have none */
    struct extent extent;
    if (!profile_extent(job->profile, &filter, &extent, error))
        return false;
    int64_t span = extent.last_ns - extent.first_ns;
    int64_t count = span > 0 ? (span - 1) / job->every_ns + 1 : 1;
    if (count > LONGEST_SERIES)
        return reel_fail(error, EINVAL, "--every %s would write %s files; the most is %s",
                         time_text(job->every_ns), count_text(count), count_text(LONGEST_SERIES));
    bool ok = true;
    for (int64_t number = 1; ok && number <= count; number++) {
        progress_show("Exporting", (double)(number - 1) / (double)count);
        filter.to_ns =
            number < count ? extent.first_ns + number * job->every_ns : job->filter.to_ns;
        char *path = numbered(job->output, number, count);
        ok = write_file(job, &filter, path, error);
        free(path);
        filter.from_ns = filter.to_ns;
    }
    if (ok)
        announce_series(job->output, count);
    return ok;
}

static int export(struct export_job *job)
{
    static const enum content contents[] = {[EXPORT_PPROF] = CONTENT_PPROF,
                                            [EXPORT_FOLDED] = CONTENT_FOLDED,
                                            [EXPORT_SPEEDSCOPE] = CONTENT_SPEEDSCOPE};
    struct reel_error error;
    job->profile = cli_open_profile(job->input, &job->symbols, &job->filter, FOR_SELECTION, &error);
    bool ok = job->profile &&
              exporter_init(&job->exporter, job->profile, job->kind, job->format, &error) &&
              (job->every_ns ? write_series(job, &error)
                             : write_file(job, &job->filter, job->output, &error));
    if (ok)
        exporter_warn(&job->exporter, &job->filter, cli_warn);
    if (ok)
        cli_check_output_name(job->output, contents[job->format]);
    if (ok && !job->exporter.has_written_samples)
        cli_warn("the export is empty: no samples of this kind %s",
                 filter_is_empty(&job->filter) ? "were recorded" : "pass the filter");
    profile_close(job->profile);
    return ok ? CLI_OK : cli_fail(&error);
}

static const char *take_interval(const char *value, void *target)
{
    return cli_length("--every", value, target);
}

static int run(int argc, char **argv)
{
    struct export_job job = {0};
    const char *format = NULL;
    const struct cli_option options[] = {
        {"output", 'o', cli_text, &job.output}, {"kind", 'k', cli_text, &job.kind},
        {"format", 0, cli_text, &format},       {"every", 0, take_interval, &job.every_ns},
        CLI_CHARGE_OPTION(&job.symbols),        CLI_FILTER_OPTIONS(&job.filter),
        CLI_SYMBOL_OPTIONS(&job.symbols),       {0},
    };
    if (!cli_parse_with_source(argc, argv, options, &job.input))
        return CLI_USAGE;
    if (!job.output)
        return cli_usage_error("expected -o FILE, or -o - for standard output");
    if (job.every_ns && strcmp(job.output, "-") == 0)
        return cli_usage_error("--every writes several files, so -o needs a file name");
    if (!format)
        format = has_suffix(job.output, ".folded")            ? "folded"
                 : has_suffix(job.output, ".speedscope.json") ? "speedscope"
                                                              : "pprof";
    int format_index =
        cli_choose("format", format, (const char *[]){"pprof", "folded", "speedscope", NULL});
    if (format_index < 0)
        return CLI_USAGE;
    job.format = (enum export_format)format_index;
    return export(&job);
}

const struct cli_command export_command = {
    "export", "write a pprof profile, folded stacks or a file for speedscope", help, run};
