#include <stdarg.h>
#include <string.h>
#include <time.h>

#include "cli/caveats.h"
#include "cli/command.h"
#include "cli/overview.h"
#include "cli/source.h"
#include "common/memory.h"
#include "common/text/escape.h"
#include "common/text/quantity.h"

enum {
    MOST_LISTED = 20
};

static const char help[] =
    "Usage: stackreel info FILE\n"
    "\n"
    "Says what a log, a database or another tool's profile holds: its processes, phases and\n"
    "kinds, the CPU sampling rate asked for and achieved, what was lost and why, and from when\n"
    "the data is complete. It needs none of the recorded binaries.\n"
    "\n"
    "Options:\n"
    "  --all                list every process, phase and module, not the first 20\n"
    "\n"
    "Examples:\n"
    "  stackreel info run.reel\n"
    "  stackreel info run.db --all\n";

struct info {
    struct sql sql;
    int64_t recording_id;
    bool all;
};

/* Prints one line, which may hold recorded text. */
static void __attribute__((format(printf, 1, 2))) say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line;
    must(vasprintf(&line, format, arguments) >= 0);
    va_end(arguments);
    escape_terminal(stdout, line);
    putchar('\n');
    free(line);
}

/* Prints the rows of a query about the current recording, under a heading if there are any. */
static size_t print_list(struct info *info, const char *heading, const char *query,
                         void (*print)(sqlite3_stmt *row))
{
    size_t count = 0;
    sqlite3_stmt *row = sql_query_with(&info->sql, query, &sql_int(info->recording_id), 1);
    for (; sql_next(&info->sql, row); count++) {
        if (count == 0)
            say("%s:", heading);
        if (info->all || count < MOST_LISTED)
            print(row);
    }
    if (!info->all && count > MOST_LISTED)
        say("  and %s more (--all lists them)", count_text(count - MOST_LISTED));
    return count;
}

static void print_process(sqlite3_stmt *row)
{
    say("  %-8s %s", row_text(row, 0), row_text(row, 1));
}

static void print_phase(sqlite3_stmt *row)
{
    say("  %8s to %8s  %s", time_text(row_int(row, 0)), time_text(row_int(row, 1)),
        row_text(row, 2));
}

static void print_loss(sqlite3_stmt *row)
{
    say("  %s: %s", row_text(row, 0), count_text(row_int(row, 1)));
    if (!row_is_null(row, 2))
        say("      %s", row_text(row, 2));
}

static void print_module(sqlite3_stmt *row)
{
    say("  %-8s %s%s", row_text(row, 0), row_text(row, 1), row_text(row, 2));
}

static void print_start(int64_t unix_ns)
{
    time_t seconds = unix_ns / 1000000000;
    struct tm parts;
    char text[64];
    if (gmtime_r(&seconds, &parts) && strftime(text, sizeof text, "%F %T UTC", &parts))
        say("Started:   %s", text);
}

static void print_log_state(sqlite3_stmt *row)
{
    const char *state = row_text(row, 6);
    say("Log:       %s, %s used of %s",
        strcmp(state, "running") == 0 ? "still being written"
        : strcmp(state, "cut") == 0   ? "not finished"
                                      : state,
        size_text(row_int(row, 7)), size_text(row_int(row, 8)));
    const char *damage = row_int(row, 11) ? ", but for its damaged parts" : "";
    if (row_int(row, 9) > 0)
        say("Data:      complete from %s%s; the log wrapped over earlier events",
            time_text(row_int(row, 9)), damage);
    else
        say("Data:      complete from the start%s", damage);
}

static void print_recording(struct info *info, sqlite3_stmt *row)
{
    say("Source:    %s (%s)", row_text(row, 0), row_text(row, 1));
    if (*row_text(row, 2))
        say("Command:   %s", row_text(row, 2));
    if (*row_text(row, 3))
        say("Host:      %s", row_text(row, 3));
    if (!row_is_null(row, 4))
        print_start(row_int(row, 4));
    if (!row_is_null(row, 5))
        say("Duration:  %s", time_text(row_int(row, 5)));
    if (!row_is_null(row, 8))
        print_log_state(row);
    info->recording_id = row_int(row, 10);
    say("Kinds:");
    print_kinds(stdout, &info->sql, info->recording_id);
    print_list(info, "Processes", "select pid, command from processes where recording_id = ?",
               print_process);
    print_list(info, "Phases", "select start_ns, end_ns, name from phases where recording_id = ?",
               print_phase);
    if (!print_list(info, "Losses",
                    "select reason, count, meaning from losses where recording_id = ?", print_loss))
        say("Losses:    none");
}

static void print_endings(struct sql *sql)
{
    sqlite3_stmt *row =
        sql_query(sql, "select ending, 100 * total(value) / sum(total(value)) over ()"
                       " from totals join stacks using (stack_id)"
                       " where kind = 'cpu' group by 1 order by 2 desc");
    for (bool first = true; sql_next(sql, row); first = false) {
        const char *ending = row_text(row, 0);
        if (first)
            say("CPU time by stack:");
        say("  %5.1f%%  %s", row_real(row, 1),
            strcmp(ending, "root") == 0     ? "reached the thread's root"
            : strcmp(ending, "depth") == 0  ? "cut at the depth limit"
            : strcmp(ending, "unwind") == 0 ? "could not be unwound further"
                                            : "ending unknown");
    }
}

static int run(int argc, char **argv)
{
    struct info info = {0};
    const struct cli_option options[] = {{"all", 0, cli_flag, &info.all}, {0}};
    struct cli_words operands;
    if (!cli_parse(argc, argv, options, &operands) ||
        !cli_expect_operands(&operands, 1, 1, "a log or a database"))
        return CLI_USAGE;
    struct reel_error error;
    sqlite3 *database = cli_open_summary(operands.items[0], &error);
    if (!database)
        return cli_fail(&error);
    info.sql = (struct sql){.database = database, .name = operands.items[0]};
    sqlite3_stmt *row = sql_query(
        &info.sql,
        "select source, format, command, host, start_unix_ns, duration_ns, state, stored_bytes,"
        " capacity, complete_from_ns, recording_id, recording_id in"
        " (select recording_id from loss where reason = 'damaged_log_blocks') from recording");
    while (sql_next(&info.sql, row)) {
        if (info.recording_id)
            putchar('\n');
        print_recording(&info, row);
    }
    if (info.recording_id > 1)
        putchar('\n');
    print_endings(&info.sql);
    print_list(&info, "Modules, with their debug information",
               "select debug_info, path, '  (build id ' || nullif(build_id, '') || ')' from modules"
               " where ?",
               print_module);
    warn_of_gaps(database);
    bool ok = sql_end(&info.sql, &error);
    sqlite3_close(database);
    return ok ? CLI_OK : cli_fail(&error);
}

static const struct cli_command command = {"info", 30, "say what a log or a database holds", help,
                                           run};
CLI_COMMAND(command);
