/* Finds the subcommand and answers --help and --version. It changes no signal disposition and no
 * locale, since `record` hands this process's state to the recorded program. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "common/memory.h"
#include "common/text/escape.h"
#include "common/text/progress.h"
#include "common/text/suggest.h"

/* The linker makes these two for the section that CLI_COMMAND fills. */
extern const struct cli_command *const __start_cli_commands[] __attribute__((weak));
extern const struct cli_command *const __stop_cli_commands[] __attribute__((weak));

static const struct cli_command *running;

/* A message may have several lines; any other control character in it came from an input. Without
 * memory it is cut short, because `record` must not end for the sake of a warning. */
static void print_message(const char *prefix, const char *format, va_list arguments)
{
    char start[1024], *whole, *line;
    va_list again;
    va_copy(again, arguments);
    int size = vsnprintf(start, sizeof start, format, arguments);
    if (size < (int)sizeof start || vasprintf(&whole, format, again) < 0)
        whole = NULL;
    va_end(again);
    progress_clear();
    fflush(stdout);
    fputs(prefix, stderr);
    for (char *rest = whole ? whole : start; (line = strsep(&rest, "\n"));) {
        escape_terminal(stderr, line);
        putc('\n', stderr);
    }
    free(whole);
}

static void __attribute__((format(printf, 1, 2))) print_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message("stackreel: ", format, arguments);
    va_end(arguments);
}

int cli_fail(const struct reel_error *error)
{
    print_error("%s", error->message);
    return CLI_FAILED;
}

int cli_usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message;
    must(vasprintf(&message, format, arguments) >= 0);
    va_end(arguments);
    print_error("%s (see 'stackreel %s%s--help')", message, running ? running->name : "",
                running ? " " : "");
    free(message);
    return CLI_USAGE;
}

void cli_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message("stackreel: warning: ", format, arguments);
    va_end(arguments);
}

static int by_rank(const void *left, const void *right)
{
    const struct cli_command *const *a = left, *const *b = right;
    return (*a)->rank != (*b)->rank ? (*a)->rank - (*b)->rank : strcmp((*a)->name, (*b)->name);
}

static void print_overview(FILE *stream)
{
    size_t count = (size_t)(__stop_cli_commands - __start_cli_commands);
    const struct cli_command **commands = must_copy(__start_cli_commands, count * sizeof *commands);
    qsort(commands, count, sizeof *commands, by_rank);
    fputs("Stackreel profiles native Linux programs and answers in SQL.\n\n"
          "Usage: stackreel COMMAND [ARGUMENT...]\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  stackreel record -o run.reel -- ./server --port 8080\n"
          "  stackreel analyze run.reel -o run.db\n"
          "  stackreel top run.db\n"
          "  stackreel report run.db -o report.html\n\n"
          "'stackreel help COMMAND' explains one command; 'stackreel --version' names this "
          "release.\n",
          stream);
    free(commands);
}

static const struct cli_command *find_command(const char *name)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct cli_command *const *at = __start_cli_commands; at != __stop_cli_commands;
         at++) {
        if (strcmp((*at)->name, name) == 0)
            return *at;
        suggestion_consider(&suggestion, (*at)->name);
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
    running = find_command(argv[is_help ? 2 : 1]);
    if (!running)
        return CLI_USAGE;
    if (is_help || asks_for_help(argc - 1, argv + 1)) {
        fputs(running->help, stdout);
        return CLI_OK;
    }
    return running->run(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    int status = dispatch(argc, argv);
    progress_clear();
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == CLI_OK) {
        print_error("cannot write standard output: %s", strerror(errno));
        return CLI_FAILED;
    }
    return status;
}
