/* A subcommand. Each lives in its own cmd_*.c and is listed in main.c. */
#ifndef STACKREEL_CLI_COMMAND_H
#define STACKREEL_CLI_COMMAND_H

#include "common/error.h"
#include "common/memory.h"

enum cli_status {
    CLI_OK = 0,
    CLI_FAILED = 1,
    CLI_USAGE = 2,
    CLI_REGRESSION = 3,
    CLI_INCONCLUSIVE = 4,
};

struct cli_command {
    const char *name;
    const char *summary; /* one line */
    const char *help;    /* usage, options and examples */
    /* argv[0] is the command's name. main has answered a --help that stands before any "--". */
    int (*run)(int argc, char **argv);
};

extern const char *cli_command_name; /* for usage errors; "" until one runs */

/* Each prints one message on standard error. The first two return the exit status. */
int cli_fail(const struct reel_error *error);
int cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints one line, which may hold recorded text. */
#define cli_say(stream, ...) cli_put_line(stream, must_format(__VA_ARGS__))
void cli_put_line(FILE *stream, char *line); /* and frees it */

#endif
