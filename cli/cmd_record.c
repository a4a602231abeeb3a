#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "common/array.h"
#include "common/text/escape.h"
#include "common/text/quantity.h"
#include "common/text/suggest.h"
#include "common/units.h"
#include "recorder/common/command_line.h"
#include "recorder/launch/child.h"
#include "recorder/launch/perf_access.h"
#include "recorder/launch/run.h"

/* As a shell has them. */
#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127

/* The summary explains a rate under this share of --hz, given enough CPU time to judge by. */
#define LOW_RATE_SHARE 0.8
#define LOW_RATE_LEAST_NS 100000000

static const char *const option_names[] = {
    "--output", "--events",    "--hz",       "--heap-interval", "--wait-threshold", "--size",
    "--pid",    "--max-depth", "--lossless", "--cpu-clock",     "--duration",
};

/* Returns NULL, or what the value should have been. */
static const char *set_option(struct run *run, const char *name, const char *value)
{
    uint64_t pid;
    if (strcmp(name, "--output") == 0) {
        run->path = value;
        return *value && strcmp(value, "-") != 0 ? NULL : "a file name";
    }
    if (strcmp(name, "--duration") == 0)
        return reel_parse_time(value, &run->duration_ns) && run->duration_ns > 0
                   ? NULL
                   : "a time such as 30s";
    if (strcmp(name, "--pid") != 0)
        return record_option_set(&run->options, name, value);
    if (!reel_parse_count(value, 1, INT32_MAX, &pid))
        return "a process id";
    run->pid = (int)pid;
    return NULL;
}

/* Splits "--name=value" and "-ovalue". Returns the option's long name, or NULL if there is none. */
static const char *name_option(char *word, const char **value)
{
    if (word[1] != '-') {
        *value = word[1] && word[2] ? word + 2 : NULL;
        return word[1] == 'o'   ? "--output"
               : word[1] == 'e' ? "--events"
               : word[1] == 'p' ? "--pid"
                                : NULL;
    }
    size_t length = strcspn(word, "=");
    *value = word[length] ? word + length + 1 : NULL;
    for (size_t i = 0; i < REEL_COUNT_OF(option_names); i++)
        if (strlen(option_names[i]) == length && strncmp(option_names[i], word, length) == 0)
            return option_names[i];
    return NULL;
}

static int refuse_unknown_option(const char *word)
{
    struct suggestion suggestion = {.typed = word};
    for (size_t i = 0; i < REEL_COUNT_OF(option_names); i++)
        suggestion_consider(&suggestion, option_names[i]);
    return cli_usage_error("unknown option '%s'%s", word, suggestion_text(&suggestion));
}

/* Unlike the other commands' options, these end at the first word that is none: the command. */
static int parse(char **words, struct run *run)
{
    for (; *words && **words == '-' && strcmp(*words, "--") != 0; words++) {
        const char *value, *name = name_option(*words, &value);
        if (!name)
            return refuse_unknown_option(*words);
        bool is_flag = strcmp(name, "--lossless") == 0;
        if (is_flag && value)
            return cli_usage_error("%s takes no value", name);
        if (!is_flag && !value && (!(value = *++words) || strcmp(value, "--") == 0))
            return cli_usage_error("%s needs a value", name);
        const char *expected = set_option(run, name, value ?: "");
        if (expected)
            return cli_usage_error("%s takes %s, not '%s'", name, expected, value);
    }
    words += *words && strcmp(*words, "--") == 0;
    run->argv = *words ? words : NULL;
    if (!run->argv == !run->pid)
        return cli_usage_error(run->pid ? "give a command or --pid, not both"
                                        : "a command to record is missing (or --pid PID)");
    if (run->pid && run->options.events_given && run->options.events != RECORD_CPU)
        return cli_usage_error("--pid records only cpu; for other events, record the command");
    return CLI_OK;
}

/* A line too long for the log is cut. */
static void describe_command(const struct run *run, char line[REEL_MAX_PATH + 1])
{
    if (!run->argv) {
        read_command_line(run->pid, line);
        return;
    }
    memset(line, 0, REEL_MAX_PATH + 1);
    FILE *stream = fmemopen(line, REEL_MAX_PATH, "w");
    if (!stream)
        return;
    for (char *const *word = run->argv; *word; word++) {
        if (word != run->argv)
            fputc(' ', stream);
        escape_shell(stream, *word);
    }
    fclose(stream);
}

static const char *cause_of_low_rate(const struct run *run)
{
    if (run->options.timer_only)
        return "timers fire only at the kernel's tick";
    switch (perf_access_probe()) {
    case PERF_ACCESS_NONE:
        return "perf events are denied here (by kernel.perf_event_paranoid or seccomp), and timers "
               "fire only at the kernel's tick";
    case PERF_ACCESS_USER_TIME:
        return "system time is sampled only at the kernel's tick, unless you are root or "
               "kernel.perf_event_paranoid is 1";
    default:
        return "the rate falls for short threads, for stacks that are slow to walk, and for the "
               "system time of a process that has dropped root";
    }
}

static void report_rate(const struct run *run, const struct collector_totals *totals)
{
    if (totals->sampled_cpu_ns <= 0)
        return;
    double rate = (double)totals->sample_count * 1e9 / (double)totals->sampled_cpu_ns;
    fprintf(stderr, "  cpu: %s samples of %s, at %.0f Hz (asked for %u)\n",
            count_text(totals->sample_count), time_text(totals->sampled_cpu_ns), rate,
            run->options.hz);
    if (rate < LOW_RATE_SHARE * run->options.hz && totals->sampled_cpu_ns > LOW_RATE_LEAST_NS)
        fprintf(stderr, "    %s; the totals hold all the same\n", cause_of_low_rate(run));
}

static void report_end(const struct run *run, const struct collector_totals *totals,
                       const struct reel_error *failure)
{
    if (failure) {
        cli_warn("the recording has stopped: %s", failure->message);
        return;
    }
    if (!totals->process_count && run->target->kind == TARGET_DYNAMIC)
        cli_warn("%s did not load libstackreel, so nothing of it was recorded", run->argv[0]);
    if (*totals->unfollowed_program)
        cli_warn("%s could not be preloaded (it is static or setuid, or cannot read the library), "
                 "so it was not recorded; record it directly or with --pid",
                 totals->unfollowed_program);
    uint64_t size = totals->log.wrapped ? run->options.capacity : totals->log.bytes_written;
    fprintf(stderr, "stackreel: recorded %s events in %s to ", count_text(totals->log.events),
            time_text(totals->duration_ns));
    escape_terminal(stderr, run->path);
    fprintf(stderr, " (%s)\n", size_text(size));
    report_rate(run, totals);
    if (totals->log.wrapped)
        fputs("  the log wrapped, so its first events are gone; a larger --size keeps more\n",
              stderr);
    for (size_t i = 0; i < totals->log.loss_count; i++) {
        const struct reel_loss *loss = &totals->log.losses[i];
        const char *suffix = strrchr(loss->reason, '_');
        bool is_time = suffix && strcmp(suffix, "_ns") == 0;
        fprintf(stderr, "  %s: %s. %s\n", loss->reason,
                is_time ? time_text((int64_t)loss->count) : count_text(loss->count),
                reel_loss_meaning(loss->reason) ?: "");
    }
    fputs("Next: stackreel analyze ", stderr);
    escape_shell(stderr, run->path);
    fputc('\n', stderr);
}

/* Returns whether the target has to be sampled from outside. */
static bool explain_target(const struct run *run)
{
    const char *image = run->target->image;
    switch (run->target->kind) {
    case TARGET_STATIC:
        cli_warn("%s is statically linked and cannot be preloaded: only CPU is recorded", image);
        return true;
    case TARGET_GO:
        cli_warn("%s is a Go program, which is sampled from outside: only CPU is recorded", image);
        return true;
    case TARGET_PRIVILEGED:
        cli_warn("%s is setuid, setgid or has capabilities, so it cannot be preloaded and is not "
                 "recorded; run it as its owner, or attach as root with --pid",
                 image);
        return false;
    case TARGET_FOREIGN:
        cli_warn("%s is no x86-64 program, so it cannot be preloaded and is not recorded", image);
        return false;
    default:
        return false;
    }
}

static int fail_to_run(const struct reel_error *error)
{
    cli_fail(error);
    return error->code == ENOENT || error->code == ENOTDIR ? STATUS_NOT_FOUND
                                                           : STATUS_NOT_EXECUTABLE;
}

static int run_record(int argc, char **argv)
{
    (void)argc;
    struct target target;
    struct run run = {.path = "run.reel",
                      .options = record_default_options(),
                      .target = &target,
                      .warn = cli_warn,
                      .on_end = report_end};
    int status = parse(argv + 1, &run);
    if (status != CLI_OK)
        return status;
    struct reel_error error;
    if (run.argv && !target_find(run.argv[0], &target, &error))
        return fail_to_run(&error);

    char command[REEL_MAX_PATH + 1];
    describe_command(&run, command);
    run.command = command;
    child_take_signals();
    int wait_status = 0;
    enum run_outcome outcome = !run.argv || explain_target(&run)
                                   ? run_attached(&run, &wait_status, &error)
                                   : run_preloaded(&run, &wait_status, &error);
    if (outcome == RUN_NO_EXEC)
        return fail_to_run(&error);
    if (outcome == RUN_NO_LOG || outcome == RUN_NO_SAMPLING)
        return cli_fail(&error);
    if (!run.argv)
        return outcome == RUN_RECORDED ? CLI_OK : CLI_FAILED;
    return child_mirror_status(wait_status);
}

static const struct cli_command record_command = {
    .name = "record",
    .rank = 10,
    .summary = "record a command or a running process into a log",
    .help = "Usage: stackreel record [OPTION...] -- COMMAND [ARGUMENT...]\n"
            "       stackreel record [OPTION...] --pid PID\n"
            "\n"
            "Records raw stacks of the command and its descendants, until the last has ended.\n"
            "Signals are passed on, and the exit status is the command's. A running process,\n"
            "a static program and a Go program are sampled from outside, for CPU only.\n"
            "\n"
            "Options:\n"
            "  -o, --output FILE    the log (run.reel)\n"
            "  -e, --events LIST    of cpu, heap, mutex and block (all); none keeps only the\n"
            "                       program's own events\n"
            "  --hz N               CPU samples a second in each thread (1000)\n"
            "  --heap-interval SIZE\n"
            "                       mean bytes between heap samples (512K); 1 records all\n"
            "  --wait-threshold TIME\n"
            "                       shorter waits are sampled (1ms); 0 records all\n"
            "  --size SIZE          the log's limit, past which it overwrites its start (64M)\n"
            "  --max-depth N        frames in a stack (1024, at most 65536)\n"
            "  --lossless           let the program wait for the collector instead of dropping\n"
            "  --cpu-clock CLOCK    auto, or timer: no perf events, and SIGPROF for SIGTRAP\n"
            "  -p, --pid PID        sample a running process\n"
            "  --duration TIME      end the recording, but not the program, after this long\n"
            "\n"
            "Examples:\n"
            "  stackreel record -- redis-server --port 7000\n"
            "  stackreel record -e heap --heap-interval 1 --lossless -- ./app\n"
            "  stackreel record --pid 4242 --duration 30s\n",
    .run = run_record,
};
CLI_COMMAND(record_command);
