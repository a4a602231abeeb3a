/* Finds the subcommand and answers --help and --version. It changes no signal disposition and no
 * locale, since `record` hands this process's state to the recorded program. */
#include <errno.h>
#include <string.h>

#include "cli/command.h"
#include "cli/perf_converter.h"
#include "common/secrets.h"
#include "common/text/progress.h"
#include "common/text/suggest.h"

extern const struct cli_command record_command, mark_command, info_command, analyze_command,
    query_command, top_command, annotate_command, export_command, report_command, diff_command,
    symbolize_command, bundle_command, push_command;

static const struct cli_command *const commands[] = {
    &record_command, &mark_command,      &info_command,     &analyze_command, &push_command,
    &query_command,  &top_command,       &annotate_command, &export_command,  &report_command,
    &diff_command,   &symbolize_command, &bundle_command};

static void print_overview(FILE *stream)
{
    fputs("Stackreel profiles native Linux programs and answers in SQL.\n\n"
          "Usage: stackreel COMMAND [ARGUMENT...]\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < REEL_COUNT_OF(commands); i++)
        fprintf(stream, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  stackreel record -o run.reel -- ./server --port 8080\n"
          "  stackreel analyze run.reel -o run.db\n"
          "  stackreel top run.db\n"
          "  stackreel report run.db -o report.html\n\n"
          "'stackreel help COMMAND' explains one command; 'stackreel --version' names this "
          "release.\n",
          stream);
}

static const struct cli_command *find_command(const char *name)
{
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < REEL_COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
        suggestion_consider(&suggestion, commands[i]->name);
    }
    suggestion_consider(&suggestion, name[0] == '-' ? "--help" : "help");
    suggestion_consider(&suggestion, "--version");
    cli_usage_error("unknown %s '%s'%s", name[0] == '-' ? "option" : "command", name,
                    suggestion.text);
    return NULL;
}

static bool is_help_option(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool asks_for_help(int argc, char **argv)
{
    /* A later -h may belong to a recorded command, as in `record du -h`. */
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (i == 1 ? is_help_option(argv[i]) : strcmp(argv[i], "--help") == 0)
            return true;
    return false;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return CLI_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "version") == 0) {
        puts("stackreel " STACKREEL_VERSION);
        return CLI_OK;
    }
    bool is_help = strcmp(argv[1], "help") == 0 || is_help_option(argv[1]);
    if (is_help && (argc == 2 || is_help_option(argv[2]) || strcmp(argv[2], "help") == 0)) {
        print_overview(stdout);
        return CLI_OK;
    }
    const struct cli_command *command = find_command(argv[is_help ? 2 : 1]);
    if (!command)
        return CLI_USAGE;
    cli_command_name = command->name;
    if (is_help || asks_for_help(argc - 1, argv + 1)) {
        fputs(command->help, stdout);
        return CLI_OK;
    }
    return command->run(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    known_password = getenv(PASSWORD_VARIABLE);
    analyzer_set_converter(&cli_perf_converter);
    int status = dispatch(argc, argv);
    progress_clear();
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == CLI_OK) {
        cli_error("cannot write standard output: %s", strerror(errno));
        return CLI_FAILED;
    }
    return status;
}
