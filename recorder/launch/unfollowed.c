#include "recorder/launch/unfollowed.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/arch/arch.h"
#include "recorder/launch/target.h"

enum {
    CAUSE_SIZE = 256,
    EXPLANATION_SIZE = 2 * CAUSE_SIZE + PATH_MAX
};

/* NULL if nothing in the file keeps the library out. */
static const char *cause_in_file(const struct target *target)
{
    switch (target->kind) {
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

static const char *certain_cause(enum exec_obstacle obstacle)
{
    if (obstacle == OBSTACLE_OTHER_RECORDING)
        return "it was started by another `stackreel record`, and is in that one's log";
    if (obstacle == OBSTACLE_SANDBOX)
        return "it inherited a seccomp filter that forbids calls of the recorder's";
    if (obstacle == OBSTACLE_LIBRARY_UNREADABLE)
        return "libstackreel cannot be read by its user, or is not under its root";
    return NULL;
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

/* A name that is not absolute is looked up from here, but the program may have had another working
 * directory or PATH. */
static const char *probable_cause(const char *program, struct exec_outlook outlook,
                                  char text[EXPLANATION_SIZE])
{
    char limit[CAUSE_SIZE], path[PATH_MAX];
    const char *likely = likely_cause(outlook, limit);
    struct target target;
    bool is_found =
        target_find(program, &target, &(struct reel_error){0}) && realpath(target.path, path);
    const char *in_file = is_found ? cause_in_file(&target) : NULL;
    if (in_file && *program == '/')
        return in_file;
    if (in_file)
        snprintf(text, EXPLANATION_SIZE, "%s. That is if it is %s; otherwise %s", in_file, path,
                 likely);
    else
        snprintf(text, EXPLANATION_SIZE, "%s%s", likely,
                 is_found ? "" : ". Or it is static, written in Go or setuid");
    return text;
}

void unfollowed_explain(const struct record_job *job, const char *program,
                        struct exec_outlook outlook, bool is_sampled_from_outside)
{
    char text[EXPLANATION_SIZE];
    const char *cause = certain_cause(outlook.obstacle) ?: probable_cause(program, outlook, text);
    if (is_sampled_from_outside)
        job->warn("at most the CPU time of %s was recorded: %s", program, cause);
    else
        job->warn("%s was not recorded: %s", program, cause);
}
