#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/command.h"
#include "common/clock.h"
#include "format/read/reader.h"
#include "recorder/common/contact.h"

#define START_PATIENCE_NS SECOND
#define PATIENCE_SECONDS 5

/* A script may mark right after it has put `record` in the background. */
static bool await_recording(const char *path, char *contact, struct reel_error *error)
{
    int64_t deadline_ns = monotonic_ns() + START_PATIENCE_NS;
    while (!reel_read_contact(path, contact, REEL_MAX_CONTACT + 1, error)) {
        if (monotonic_ns() > deadline_ns)
            return false;
        usleep(10000);
    }
    return true;
}

static bool send_mark(const char *path, const char *name, struct reel_error *error)
{
    char text[REEL_MAX_CONTACT + 1];
    struct contact contact;
    if (!await_recording(path, text, error))
        return false;
    if (!contact_parse(text, &contact))
        return reel_fail(error, EINVAL, "%s: its recorder takes no marks", path);
    if (contact_ask(&contact, CONTACT_MARK, name, PATIENCE_SECONDS, NULL))
        return true;
    if (errno == ECONNREFUSED)
        return reel_fail(error, errno,
                         "%s: its recorder has ended, or runs in another network namespace", path);
    return reel_fail_errno(error, "%s: its recorder does not answer", path);
}

static int run_mark(int argc, char **argv)
{
    struct cli_words operands;
    if (!cli_parse(argc, argv, (struct cli_option[]){{0}}, &operands) ||
        !cli_expect_operands(&operands, 2, 2, "a log and a phase name"))
        return CLI_USAGE;
    const char *name = operands.items[1];
    if (!*name || strlen(name) > REEL_MAX_NAME)
        return cli_usage_error("a phase name has from 1 to %d bytes", REEL_MAX_NAME);
    struct reel_error error;
    return send_mark(operands.items[0], name, &error) ? CLI_OK : cli_fail(&error);
}

static const struct cli_command mark_command = {
    .name = "mark",
    .rank = 20,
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
CLI_COMMAND(mark_command);
