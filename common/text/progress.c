#include "common/text/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text/escape.h"

#define FIRST_DELAY (300 * MILLISECOND)
#define REFRESH_DELAY (100 * MILLISECOND)
#define ERASE_LINE "\r\033[K"

static _Atomic bool visible; /* any thread may print a message */

bool terminal_can_redraw(int descriptor)
{
    const char *terminal = getenv("TERM");
    return isatty(descriptor) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void progress_show(const char *activity, double share)
{
    static int64_t due;
    int64_t now = clock_ns(CLOCK_MONOTONIC_COARSE);
    if (due == 0)
        due = now + FIRST_DELAY;
    if (now < due)
        return;
    due = now + REFRESH_DELAY;
    if (!terminal_can_redraw(STDERR_FILENO))
        return;
    char fitting[70]; /* a line that wraps cannot be erased */
    snprintf(fitting, sizeof fitting, "%s", activity);
    fputs(ERASE_LINE, stderr);
    escape_terminal(stderr, fitting);
    if (share < 0)
        fputs("...", stderr);
    else
        fprintf(stderr, ": %.0f%%", share * 100);
    fflush(stderr);
    visible = true;
}

void progress_clear(void)
{
    if (visible)
        fputs(ERASE_LINE, stderr);
    fflush(stderr);
    visible = false;
}
