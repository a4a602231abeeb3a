#include <inttypes.h>
#include <time.h>

#include "cli/command.h"
#include "cli/overview.h"
#include "cli/source.h"
#include "common/text/quantity.h"

enum {
    MOST_LISTED = 20
};

static const char help[] =
    "Usage: stackreel info FILE [OPTION...]\n"
    "\n"
    "Says what a log, a database or another tool's profile holds: its processes, phases, spans\n"
    "and kinds, the CPU sampling rate asked for and achieved, what was lost and why, from when "
    "the\n"
    "data is complete, and how its totals compare with the kernel's. It reads the recorded\n"
    "binaries only to tell whether a futex wait is for a lock, and without them counts such\n"
    "waits as wait_kind_guessed.\n"
    "\n"
    "Options:\n"
    "  --all                list every process, phase, span and module, not the first "
    "20\n" CLI_CHOICE_HELP "\n"
    "Examples:\n"
    "  stackreel info run.reel\n"
    "  stackreel info run.db --all\n";

#define say(...) cli_say(stdout, __VA_ARGS__)

/* Prints the heading of a list that has items, and returns how many of them to show. */
static size_t begin_list(const char *heading, size_t count, size_t limit)
{
    if (count > 0)
        say("%s:", heading);
    return count < limit ? count : limit;
}

static void end_list(size_t count, size_t limit)
{
    if (count > limit)
        say("  and %s more (--all lists them)", count_text(count - limit));
}

static void print_lists(const struct recording *recording, size_t limit)
{
    for (size_t i = 0, shown = begin_list("Processes", recording->processes.count, limit);
         i < shown; i++)
        say("  %-8" PRId64 " %s", recording->processes.items[i].pid,
            recording->processes.items[i].command);
    end_list(recording->processes.count, limit);
    for (size_t i = 0, shown = begin_list("Phases", recording->phases.count, limit); i < shown;
         i++) {
        const struct recorded_phase *phase = &recording->phases.items[i];
        say("  %8s to %8s  %s", time_text(phase->start_ns), time_text(phase->end_ns), phase->name);
    }
    end_list(recording->phases.count, limit);
    for (size_t i = 0, shown = begin_list("Losses", recording->losses.count, limit); i < shown;
         i++) {
        const struct loss *loss = &recording->losses.items[i];
        say("  %s: %s", loss->reason, loss_text(loss->reason, loss->count));
        if (loss->meaning)
            say("      %s", loss->meaning);
    }
    end_list(recording->losses.count, limit);
}

static void print_coverage(const struct profile *profile, const struct recording *recording)
{
    bool is_off = false;
    for (size_t i = 0; i < recording->coverages.count; i++)
        is_off |= coverage_is_unexplained(profile, recording, &recording->coverages.items[i]);
    if (recording->losses.count == 0)
        say("Losses:    %s", is_off ? "of unknown cause; see the coverage" : "none");
    for (size_t i = 0, shown = begin_list("Coverage", recording->coverages.count, SIZE_MAX);
         i < shown; i++) {
        char *text = coverage_text(&recording->coverages.items[i]);
        say("  %s: %s", recording->coverages.items[i].kind, text);
        free(text);
    }
}

static void print_modules(const struct summary *summary, size_t limit)
{
    size_t shown =
        begin_list("Modules, with their debug information", summary->modules.count, limit);
    for (size_t i = 0; i < shown; i++) {
        const struct profile_module *module = &summary->modules.items[i];
        if (*module->build_id)
            say("  %-8s %s  (build id %s)", module->debug_info, module->path, module->build_id);
        else
            say("  %-8s %s", module->debug_info, module->path);
    }
    end_list(summary->modules.count, limit);
}

static void print_start(int64_t unix_ns)
{
    time_t seconds = unix_ns / 1000000000;
    struct tm parts;
    char text[64];
    if (gmtime_r(&seconds, &parts) && strftime(text, sizeof text, "%F %T UTC", &parts))
        say("Started:   %s", text);
}

static void print_log_state(const struct recording *log)
{
    static const char *const states[] = {"finished", "still being written", "not finished"};
    say("Log:       %s, %s used of %s", states[log->state], size_text(log->stored_bytes),
        size_text(log->capacity));
    const char *damage = log->has_damaged_parts ? ", but for its damaged parts" : "";
    if (log->complete_from_ns > 0)
        say("Data:      complete from %s%s; the log wrapped over earlier events",
            time_text(log->complete_from_ns), damage);
    else
        say("Data:      complete from the start%s", damage);
}

static void print_recording(const struct profile *profile, const struct recording *recording,
                            size_t limit)
{
    const struct summary *summary = profile_summary(profile);
    say("Source:    %s (%s)", recording->source, recording->format);
    if (recording->command && *recording->command)
        say("Command:   %s", recording->command);
    if (recording->host && *recording->host)
        say("Host:      %s", recording->host);
    for (size_t i = 0; i < recording->tags.count; i++)
        say("%-10s %s", i ? "" : "Tags:", recording->tags.items[i]);
    if (recording->processor)
        say("Processor: %s", recording->processor);
    if (recording->start_unix_ns)
        print_start(recording->start_unix_ns);
    if (recording->is_log || recording->duration_ns)
        say("Duration:  %s", time_text(recording->duration_ns));
    if (strcmp(recording->format, LOG_FORMAT) == 0)
        print_log_state(recording);
    say("Kinds:");
    print_kinds(stdout, summary, &recording->kinds);
    print_lists(recording, limit);
    print_coverage(profile, recording);
    if (summary->recordings.count > 1)
        putchar('\n');
}

static void print_endings(const struct summary *summary)
{
    static const char *const meanings[] = {"reached the thread's root", "cut at the depth limit",
                                           "could not be unwound further", "ending unknown"};
    for (size_t i = 0, shown = begin_list("CPU time by stack", summary->endings.count, SIZE_MAX);
         i < shown; i++)
        say("  %5.1f%%  %s", summary->endings.items[i].percent,
            meanings[summary->endings.items[i].ending]);
}

static int run(int argc, char **argv)
{
    bool all = false;
    struct recording_choice choice = {0};
    const struct cli_option options[] = {
        {"all", 0, cli_flag, &all}, CLI_CHOICE_OPTIONS(&choice), {0}};
    const char *path;
    if (!cli_parse_with_source(argc, argv, options, &path))
        return CLI_USAGE;
    struct reel_error error;
    struct profile *profile =
        profile_open(path, &(struct symbol_options){0}, &choice, FOR_SUMMARY, &error);
    if (!profile)
        return cli_fail(&error);
    const struct summary *summary = profile_summary(profile);
    size_t limit = all ? SIZE_MAX : MOST_LISTED;
    for (size_t i = 0; i < summary->recordings.count; i++)
        print_recording(profile, &summary->recordings.items[i], limit);
    span_totals spans;
    bool ok = profile_sum_spans(profile, &spans, &error);
    if (ok)
        print_spans(stdout, spans, limit);
    free(spans.items);
    print_endings(summary);
    print_modules(summary, limit);
    profile_warn(profile, cli_warn);
    profile_close(profile);
    return ok ? CLI_OK : cli_fail(&error);
}

const struct cli_command info_command = {"info", "say what a log or a database holds", help, run};
