#include <string.h>

#include "cli/arguments.h"
#include "cli/command.h"
#include "recorder/recorder.h"

static int run_mark(int argc, char **argv)
{
    struct strings operands;
    if (!cli_parse(argc, argv, (struct cli_option[]){{0}}, &operands) ||
        !cli_expect_operands(&operands, 2, 2, "a log and a phase name"))
        return CLI_USAGE;
    const char *name = operands.items[1];
    if (!*name || strlen(name) > REEL_MAX_NAME)
        return cli_usage_error("a phase name has from 1 to %d bytes", REEL_MAX_NAME);
    struct reel_error error;
    return recorder_mark(operands.items[0], name, &error) ? CLI_OK : cli_fail(&error);
}

const struct cli_command mark_command = {
    .name = "mark",
    .summary = "start a named phase in a running recording",
    .help = "Usage: stackreel mark LOG NAME\n"
            "\n"
            "Starts a phase, which lasts until the next mark. Whatever happens after this\n"
            "command has returned belongs to it. It waits a second for a recording that is\n"
            "just starting.\n"
            "\n"
            "Examples:\n"
            "  stackreel mark run.reel warmup\n"
            "  stackreel mark run.reel steady\n",
    .run = run_mark,
};
