#include "recorder/launch/unfollowed.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/arch/arch.h"
#include "recorder/launch/target.h"

enum {
    CAUSE_SIZE = 256
};

/* NULL if nothing in the file keeps the library out, or the file is not to be found from here. */
static const char *cause_in_file(const char *program)
{
    struct target target;
    if (!target_find(program, &target, &(struct reel_error){0}))
        return NULL;
    switch (target.kind) {
    case TARGET_STATIC:
        return "it is statically linked; record it directly or with --pid";
    case TARGET_GO:
        return "it is a Go program; record it directly or with --pid";
    case TARGET_PRIVILEGED:
        return "it is setuid, setgid or has capabilities; attach as root with --pid";
    case TARGET_FOREIGN:
        return "it is no " SR_PROCESSOR_NAME " program";
    default:
        return NULL;
    }
}

static const char *certain_cause(const char *program, enum exec_obstacle obstacle)
{
    if (obstacle == OBSTACLE_OTHER_RECORDING)
        return "it was started by another `stackreel record`, and is in that one's log";
    if (obstacle == OBSTACLE_SANDBOX)
        return "it inherited a seccomp filter that forbids calls of the recorder's";
    if (obstacle == OBSTACLE_LIBRARY_UNREADABLE)
        return "libstackreel cannot be read by its user, or is not under its root";
    return cause_in_file(program);
}

static const char *likely_cause(struct exec_outlook outlook, char text[CAUSE_SIZE])
{
    bool is_memory = outlook.obstacle != OBSTACLE_FILE_LIMIT;
    if (outlook.obstacle == OBSTACLE_NONE)
        return "it ended before it had loaded libstackreel, or could not load it, or is in a "
               "container from which the collector cannot be reached";
    snprintf(text, CAUSE_SIZE,
             "it ran under `ulimit -%c %" PRIu64 "`, which may have left the recorder no %s",
             !is_memory                                 ? 'n'
             : outlook.obstacle == OBSTACLE_SPACE_LIMIT ? 'v'
                                                        : 'd',
             is_memory ? outlook.limit >> 10 : outlook.limit, is_memory ? "memory" : "descriptor");
    return text;
}

void unfollowed_explain(const struct record_job *job, const char *program,
                        struct exec_outlook outlook, bool is_sampled_from_outside)
{
    char text[CAUSE_SIZE];
    const char *cause = certain_cause(program, outlook.obstacle) ?: likely_cause(outlook, text);
    if (is_sampled_from_outside)
        job->warn("at most the CPU time of %s was recorded: %s", program, cause);
    else
        job->warn("%s was not recorded: %s", program, cause);
}
