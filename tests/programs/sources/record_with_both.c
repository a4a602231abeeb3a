/* Records a command with the slots and with perf events at once.
 *
 * Usage: record_with_both LOG LIBRARY COMMAND [ARGUMENT...] */
#include <stdarg.h>
#include <stdio.h>

#include "recorder/launch/child.h"
#include "recorder/launch/run.h"

static void warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}

static void on_finish(const struct record_job *job, const struct record_summary *summary)
{
    (void)job;
    fprintf(stderr, "samples by signal: %llu\n", (unsigned long long)summary->sample_count);
}

int main(int argc, char **argv)
{
    struct reel_error error = {.message = "too few arguments"};
    struct target target;
    int wait_status;
    if (argc > 3 && target_find(argv[3], &target, &error)) {
        struct record_job job = {argv[1],  record_default_options(), 0, argv + 3, 0, warn,
                                 on_finish};
        job.options.heap_interval = 1;
        job.options.lossless = true;
        struct run_plan plan = {&target, argv[3], argv[2], true};
        child_take_signals();
        if (run_recording(&job, &plan, &wait_status, &error) == RECORD_DONE)
            return child_mirror_status(wait_status);
    }
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
