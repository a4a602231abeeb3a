#include <stdarg.h>

#include "cli/command.h"
#include "common/secrets.h"
#include "common/text/escape.h"
#include "common/text/progress.h"

const char *cli_command_name = "";

/* A message is one line, so any control character in it came from an input. Without memory it is
 * cut short, because `record` must not end for the sake of a warning. */
static void print_message(const char *prefix, const char *format, va_list arguments)
{
    char start[1024], *whole;
    va_list again;
    va_copy(again, arguments);
    int size = vsnprintf(start, sizeof start, format, arguments);
    if (size < (int)sizeof start || vasprintf(&whole, format, again) < 0)
        whole = NULL;
    va_end(again);
    hide_passwords(whole ? whole : start);
    progress_clear();
    fflush(stdout);
    fputs(prefix, stderr);
    escape_terminal(stderr, whole ? whole : start);
    putc('\n', stderr);
    free(whole);
}

void cli_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message("stackreel: ", format, arguments);
    va_end(arguments);
}

int cli_fail(const struct reel_error *error)
{
    cli_error("%s", error->message);
    return CLI_FAILED;
}

int cli_usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message;
    must(vasprintf(&message, format, arguments) >= 0);
    va_end(arguments);
    cli_error("%s (see 'stackreel %s%s--help')", message, cli_command_name,
              *cli_command_name ? " " : "");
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

void cli_put_line(FILE *stream, char *line)
{
    escape_terminal(stream, line);
    putc('\n', stream);
    free(line);
}
