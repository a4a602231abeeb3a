/* A subcommand. Each lives in its own cmd_*.c and registers itself with CLI_COMMAND. */
#ifndef STACKREEL_CLI_COMMAND_H
#define STACKREEL_CLI_COMMAND_H

#include "common/error.h"

enum cli_status {
    CLI_OK = 0,
    CLI_FAILED = 1,
    CLI_USAGE = 2,
    CLI_REGRESSION = 3,
};

struct cli_command {
    const char *name;
    int rank;            /* its place in the list of commands */
    const char *summary; /* one line */
    const char *help;    /* usage, options and examples */
    /* argv[0] is the command's name. main has answered a --help that stands before any "--". */
    int (*run)(int argc, char **argv);
};

#define CLI_COMMAND(variable)                                                                      \
    static const struct cli_command *const variable##_entry                                        \
        __attribute__((used, section("cli_commands"))) = &(variable)

/* Each prints one message on standard error. The first two return the exit status. */
int cli_fail(const struct reel_error *error);
int cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
