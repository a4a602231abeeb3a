/* What the commands that read a profile share: FILTER options, symbol options, and opening a
 * database or a log. */
#ifndef STACKREEL_CLI_SOURCE_H
#define STACKREEL_CLI_SOURCE_H

#include "analyzer/analyzer.h"
#include "cli/arguments.h"

/* Each takes a struct filter. */
const char *cli_filter_from(const char *value, void *target);
const char *cli_filter_to(const char *value, void *target);
const char *cli_filter_last(const char *value, void *target);
const char *cli_filter_state(const char *value, void *target);
const char *cli_filter_idle(const char *value, void *target);
const char *cli_filter_slower_than(const char *value, void *target);
const char *cli_filter_frames(const char *value, void *target);

const char *cli_host(const char *value, void *target); /* as cli_text, but not an empty one */

/* Of the tags with one key the last holds, and the user is warned. */
void cli_settle_names(struct recording_names *names);

/* What is wrong with --base for these inputs, or NULL. */
const char *cli_check_base(const struct analysis *analysis);

/* Entries for a list of cli_option, from a pointer to a zeroed struct filter or symbol_options. */
/* clang-format off */
#define CLI_CHOICE_OPTIONS(choice)                                                                 \
    {"host", 0, cli_list, &(choice)->hosts},                                                       \
    {"tag", 0, cli_label, &(choice)->tags}

#define CLI_FILTER_OPTIONS(filter)                                                                 \
    CLI_CHOICE_OPTIONS(&(filter)->recordings),                                                     \
    {"phase", 0, cli_text, &(filter)->phase},                                                      \
    {"from", 0, cli_filter_from, filter},                                                          \
    {"to", 0, cli_filter_to, filter},                                                              \
    {"last", 0, cli_filter_last, filter},                                                          \
    {"pid", 0, cli_pids, &(filter)->pids},                                                         \
    {"thread", 0, cli_list, &(filter)->threads},                                                   \
    {"label", 0, cli_label, &(filter)->labels},                                                    \
    {"state", 0, cli_filter_state, filter},                                                        \
    {"idle", 0, cli_filter_idle, filter},                                                          \
    {"span", 0, cli_text, &(filter)->span},                                                        \
    {"slower-than", 0, cli_filter_slower_than, filter},                                          \
    {"frames", 0, cli_filter_frames, filter}

/* From a zeroed struct recording_names, on which cli_settle_names is then due. */
#define CLI_NAMING_OPTIONS(names)                                                                  \
    {"host", 0, cli_host, &(names)->host},                                                         \
    {"tag", 0, cli_label, &(names)->tags}

#define CLI_SYMBOL_OPTIONS(symbols)                                                                \
    {"binary", 0, cli_text, &(symbols)->paths.binary},                                             \
    {"debug-dir", 0, cli_list, &(symbols)->paths.debug_dirs},                                      \
    {"sysroot", 0, cli_text, &(symbols)->paths.sysroot},                                           \
    {"rules", 0, cli_list, &(symbols)->rule_files}
/* clang-format on */

#define CLI_NAMING_HELP                                                                            \
    "  --host NAME          the host that the inputs count for, in place of the recorded one\n"    \
    "  --tag KEY=VALUE      give the inputs this tag, such as run=1432; may be repeated\n"

#define CLI_CHOICE_HELP                                                                            \
    "  --host NAME          only hosts of this name, or else that match it as a shell pattern;\n"  \
    "                       may be repeated\n"                                                     \
    "  --tag KEY=VALUE      only recordings with this tag; may be repeated, and then each key\n"   \
    "                       must have one of its values\n"

#define CLI_FILTER_HELP                                                                            \
    CLI_CHOICE_HELP                                                                                \
    "  --phase NAME         only this phase\n"                                                     \
    "  --from TIME          only from this time after the recording began, as 1.5s\n"              \
    "  --to TIME            only up to this time\n"                                                \
    "  --last TIME          only this much at the end of the recording, as 10s\n"                  \
    "  --pid N              only this process; may be repeated\n"                                  \
    "  --thread NAME        only threads of this name, or else that match it as a shell "          \
    "pattern;\n"                                                                                   \
    "                       may be repeated\n"                                                     \
    "  --label KEY=VALUE    only events with this label; may be repeated\n"                        \
    "  --state running|runnable|blocked\n"                                                         \
    "                       only wall time in this state\n"                                        \
    "  --idle with|without|only\n"                                                                 \
    "                       what to do with wall time in which threads waited for work\n"          \
    "  --span NAME          only events in spans of this name, or in spans nested in them\n"       \
    "  --slower-than LIMIT  only those spans that took longer than a time, or a percentile\n"      \
    "                       such as p99\n"                                                         \
    "  --frames all|managed\n"                                                                     \
    "                       all frames (the default), or only those of Python and generated "      \
    "code\n"

#define CLI_SYMBOL_HELP                                                                            \
    "  --binary EXE         the program's executable, if it has moved or the input lacks it\n"     \
    "  --debug-dir DIR      also look here for binaries and debug files; may be repeated\n"        \
    "  --sysroot DIR        find the recorded paths under this directory\n"                        \
    "  --rules FILE         more fix-up and prune rules; may be repeated\n"

/* As profile_open, and it prints the advice on modules and options. */
struct profile *cli_open_profile(const char *path, const struct symbol_options *symbols,
                                 const struct filter *filter, enum purpose purpose,
                                 struct reel_error *error);

/* Says that filter_set_idle_apart has left idle time out. */
void cli_explain_idle_time(void);

/* As output_open, and it also refuses to replace a log, which cannot be made again. */
bool cli_open_output(struct output *output, const char *path, const char *const *inputs,
                     size_t input_count, struct reel_error *error);

#endif
