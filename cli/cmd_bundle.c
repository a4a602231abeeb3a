#include <stdio.h>

#include "analyzer/symbols/binaries.h"
#include "analyzer/symbols/bundle.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "common/memory.h"
#include "format/read/reader.h"

struct collection {
    struct binaries *binaries;
    REEL_ARRAY(bool) seen; /* by the id of a stack in the log being read */
};

static bool collect_event(void *context, const struct reel_event *event, struct reel_error *error)
{
    (void)error;
    struct collection *collection = context;
    const struct reel_stack *stack = event->stack;
    while (collection->seen.count <= stack->object.id)
        array_push(&collection->seen, false);
    if (collection->seen.items[stack->object.id])
        return true;
    collection->seen.items[stack->object.id] = true;
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->frames[i]->module)
            binaries_get(collection->binaries, stack->frames[i]->module);
    return true;
}

static bool ignore_free(void *context, uint64_t id, int64_t time_ns, struct reel_error *error)
{
    (void)context, (void)id, (void)time_ns, (void)error;
    return true;
}

static bool collect_log(struct binaries *binaries, const char *path, struct reel_error *error)
{
    struct reel_reader *reader = reel_reader_open(path, error);
    if (!reader)
        return false;
    struct collection collection = {.binaries = binaries};
    const struct reel_visitor visitor = {collect_event, ignore_free, &collection};
    bool ok = reel_reader_read(reader, &visitor, error);
    free(collection.seen.items);
    reel_reader_close(reader);
    return ok;
}

static void warn_of_gaps(const struct module *module)
{
    if (module->problem)
        cli_warn("%s: %s", module->path, module->problem);
    else if (module->debug_info == DEBUG_INFO_MISSING)
        cli_warn("%s was not found, and is not in the bundle", module->path);
    else if (module->debug_info < DEBUG_INFO_GO && strcmp(module->path, "[vdso]") != 0)
        cli_warn("%s has no debug information here", module->path);
}

static bool write_bundle(struct binaries *binaries, const char *folder, struct reel_error *error)
{
    struct bundle bundle = {.folder = folder};
    if (!make_folders(folder, error))
        return false;
    size_t found = 0;
    for (size_t i = 0; i < binaries->list.count; i++) {
        struct binary *binary = binaries->list.items[i];
        if (!bundle_add(&bundle, binary, error))
            return false;
        found += binary->module.debug_info >= DEBUG_INFO_NONE;
        warn_of_gaps(&binary->module);
    }
    fprintf(stderr,
            "Bundled %zu of %zu modules: %zu files, %.1f MiB.\n"
            "Next: stackreel analyze LOG --debug-dir %s\n",
            found, binaries->list.count, bundle.file_count, (double)bundle.size / (1 << 20),
            folder);
    return true;
}

static int run(int argc, char **argv)
{
    const char *folder = NULL;
    struct binaries binaries = {0};
    struct cli_words logs, debug_dirs = {0};
    const struct cli_option options[] = {
        {"output", 'o', cli_text, &folder},
        {"binary", 0, cli_text, &binaries.paths.binary},
        {"debug-dir", 0, cli_list, &debug_dirs},
        {"sysroot", 0, cli_text, &binaries.paths.sysroot},
        {0},
    };
    if (!cli_parse(argc, argv, options, &logs) || !cli_expect_operands(&logs, 1, SIZE_MAX, "a log"))
        return CLI_USAGE;
    if (!folder || !*folder)
        return cli_usage_error("name the bundle's directory with -o DIR");
    binaries.paths.debug_dirs = debug_dirs.items;
    binaries.paths.debug_dir_count = debug_dirs.count;

    struct reel_error error;
    bool ok = search_paths_check(&binaries.paths, &error);
    for (size_t i = 0; ok && i < logs.count; i++)
        ok = collect_log(&binaries, logs.items[i], &error);
    ok = ok && write_bundle(&binaries, folder, &error);
    binaries_deinit(&binaries);
    return ok ? CLI_OK : cli_fail(&error);
}

static const struct cli_command command = {
    .name = "bundle",
    .rank = 110,
    .summary = "collect the binaries and debug files that a log needs",
    .help = "Usage: stackreel bundle LOG... -o DIR [OPTION...]\n"
            "\n"
            "Copies every binary in the logs' stacks, with its debug files, into DIR. With\n"
            "--debug-dir DIR the logs can then be analyzed on another machine, or after a\n"
            "redeploy. Files are stored by build, so one DIR can serve many logs and releases.\n"
            "\n"
            "Options:\n"
            "  -o, --output DIR     the directory to make or add to\n"
            "  --binary EXE         the program's executable, if it has moved\n"
            "  --debug-dir DIR      also look here for binaries and debug files; may be repeated\n"
            "  --sysroot DIR        find the recorded paths under this directory\n"
            "\n"
            "Examples:\n"
            "  stackreel bundle run.reel -o symbols\n"
            "  stackreel analyze run.reel --debug-dir symbols -o run.db\n",
    .run = run,
};
CLI_COMMAND(command);
