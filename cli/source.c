#include "cli/source.h"

#include <errno.h>

#include "analyzer/store/database.h"
#include "cli/caveats.h"
#include "cli/command.h"
#include "common/memory.h"
#include "common/units.h"

const char *cli_filter_from(const char *value, void *target)
{
    struct filter *filter = target;
    const char *expected = cli_time(value, &filter->from_ns);
    bool is_empty = filter->to_ns && filter->from_ns >= filter->to_ns;
    return expected ? expected : is_empty ? "a time before that of --to" : NULL;
}

const char *cli_filter_to(const char *value, void *target)
{
    struct filter *filter = target;
    const char *expected = cli_time(value, &filter->to_ns);
    if (expected || filter->to_ns > filter->from_ns)
        return expected;
    return filter->from_ns ? "a time after that of --from" : "a time above zero";
}

const char *cli_filter_pid(const char *value, void *target)
{
    struct filter *filter = target;
    return reel_parse_count(value, 1, UINT32_MAX, &filter->pid) ? NULL : "a process id";
}

const char *cli_filter_label(const char *value, void *target)
{
    struct filter *filter = target;
    struct cli_words labels = {(const char **)filter->labels, filter->label_count,
                               filter->label_count};
    const char *expected = cli_label(value, &labels);
    filter->labels = labels.items;
    filter->label_count = labels.count;
    return expected;
}

bool cli_analyze(const struct analysis *analysis, const struct symbol_options *symbols,
                 sqlite3 *database, const char *name, FILE *advice, struct reel_error *error)
{
    struct resolver_options options = {
        .paths = {symbols->debug_dirs.items, symbols->debug_dirs.count, symbols->sysroot,
                  symbols->binary},
        .rule_files = symbols->rule_files.items,
        .rule_file_count = symbols->rule_files.count,
    };
    struct analysis whole = *analysis;
    whole.search = &options.paths;
    whole.resolver = resolver_create(&options, error);
    if (!whole.resolver)
        return false;
    bool ok = analyze_inputs(&whole, database, name, error);
    if (ok && advice)
        print_symbol_advice(advice, database, whole.resolver);
    resolver_destroy(whole.resolver);
    return ok;
}

static sqlite3 *open_any(const char *path, const struct symbol_options *symbols,
                         bool without_frames, struct reel_error *error)
{
    if (input_type_of(path) == INPUT_DATABASE)
        return database_open(path, error);
    const char *name = "a temporary database (in $TMPDIR or /var/tmp)";
    sqlite3 *database = database_create(-1, name, error);
    struct analysis analysis = {
        .paths = &path, .path_count = 1, .log.without_frames = without_frames};
    if (database && cli_analyze(&analysis, symbols ? symbols : &(struct symbol_options){0},
                                database, name, without_frames ? NULL : stderr, error))
        return database;
    sqlite3_close(database);
    return NULL;
}

static bool has_any(const struct symbol_options *symbols)
{
    return symbols && (symbols->binary || symbols->sysroot || symbols->debug_dirs.count ||
                       symbols->rule_files.count);
}

sqlite3 *cli_open_database(const char *path, const struct symbol_options *symbols,
                           struct reel_error *error)
{
    bool is_database = input_type_of(path) == INPUT_DATABASE;
    sqlite3 *database = open_any(path, symbols, false, error);
    if (database && !is_database) {
        warn_of_gaps(database);
        warn_of_losses(database);
    } else if (database && has_any(symbols)) {
        cli_warn("%s is already analyzed: --binary, --debug-dir, --sysroot and --rules do not "
                 "change it",
                 path);
    }
    return database;
}

struct profile *cli_open_profile(const char *path, const struct symbol_options *symbols,
                                 struct reel_error *error)
{
    sqlite3 *database = cli_open_database(path, symbols, error);
    if (database && input_type_of(path) == INPUT_DATABASE)
        warn_of_gaps(database);
    return database ? profile_load(database, path, error) : NULL;
}

sqlite3 *cli_open_summary(const char *path, struct reel_error *error)
{
    return open_any(path, NULL, true, error);
}

bool cli_open_output(struct output *output, const char *path, const char *const *inputs,
                     size_t input_count, struct reel_error *error)
{
    if (!output_open(output, path, inputs, input_count, error))
        return false;
    if (output->is_direct || input_type_of(path) != INPUT_LOG)
        return true;
    output_discard(output);
    return reel_fail(error, EEXIST, "cannot write %s: it holds a recording, which would be lost",
                     path);
}
