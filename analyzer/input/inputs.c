#include "analyzer/input/inputs.h"

#include <errno.h>

#include "analyzer/input/conversion.h"
#include "analyzer/input/copies.h"
#include "analyzer/input/database.h"
#include "analyzer/input/import/import.h"
#include "analyzer/input/log.h"
#include "analyzer/stacks/rules.h"
#include "common/memory.h"
#include "common/text/text.h"

/* The input whose turn it is. */
struct turn {
    const struct inputs *inputs;
    struct copies *copies;
    size_t index;
    const char *path;
    bool has_kept_names; /* some recording in a database had other ones than those given */
};

enum input_type input_type_of(const char *path)
{
    if (store_type_for(path)->exists(path))
        return INPUT_DATABASE;
    if (conversion_claims(path))
        return INPUT_PERF_DATA;
    char start[4096];
    size_t size = file_peek(path, start, sizeof start);
    return size && reel_is_log(start, size) ? INPUT_LOG : INPUT_OTHER;
}

/* Closes the reader. */
static bool add_log(const struct turn *turn, struct reel_reader *reader, const char *format,
                    struct reel_error *error)
{
    const struct inputs *inputs = turn->inputs;
    struct recording recording = recording_of_log(reel_reader_summary(reader), turn->path, format);
    const char *twin = copies_find_twin(turn->copies, turn->index, &recording);
    bool ok =
        twin ? reel_fail(error, EINVAL, "%s and %s are the same recording", twin, turn->path)
             : !copies_admit(turn->copies, turn->index, false, &recording) ||
                   read_log(reader, turn->path, format, inputs->without_frames,
                            inputs->analysis->explanation, inputs->writer, inputs->resolver, error);
    reel_reader_close(reader);
    return ok;
}

static bool add_import(const struct turn *turn, struct reel_error *error)
{
    const struct analysis *analysis = turn->inputs->analysis;
    struct reel_reader *log = NULL;
    struct file_data data;
    if (!conversion_open_or_load(turn->path, &analysis->symbols.paths, &log, &data, error))
        return false;
    if (log && analysis->base) {
        reel_reader_close(log);
        return reel_fail(error, EINVAL, "%s is perf.data, and --base is for snapshots", turn->path);
    }
    if (log)
        return add_log(turn, log, PERF_FORMAT, error);
    struct import_options options = {
        &analysis->symbols.paths, analysis->base, analysis->explanation,
        reel_hash_bytes(data.bytes, data.size, reel_hash_text(analysis->base ?: "", 0))};
    struct recording recording = {turn->path, .host = analysis->names.host,
                                  .identity = options.identity, .tags = analysis->names.tags};
    if (copies_admit(turn->copies, turn->index, false, &recording))
        return import_file(turn->path, data, &options, turn->inputs->writer, turn->inputs->resolver,
                           error);
    free(data.bytes);
    return true;
}

static bool admit_stored(const struct turn *turn, const struct recording *recording,
                         const struct recording_names *added)
{
    struct recording named = *recording;
    named.host = recording->host ?: added->host;
    named.tags = (struct strings){0};
    for (size_t i = 0; i < recording->tags.count; i++)
        array_push(&named.tags, recording->tags.items[i]);
    for (size_t i = 0; i < added->tags.count; i++)
        array_push(&named.tags, added->tags.items[i]);
    bool is_admitted = copies_admit(turn->copies, turn->index, true, &named);
    free(named.tags.items);
    return is_admitted;
}

/* Beside logs or profiles, the names are meant for those: last night's recordings must not get
 * tonight's tags. Among databases alone they fill gaps, and a single one is renamed. */
static bool add_database(struct turn *turn, struct reel_error *error)
{
    const struct inputs *inputs = turn->inputs;
    const struct recording_names *names = &inputs->analysis->names;
    bool renames = inputs->analysis->inputs.count == 1;
    struct database_input *input = database_input_open(turn->path, error);
    bool ok = input;
    for (size_t i = 0; ok && i < database_input_summary(input)->recordings.count; i++) {
        const struct recording *recording = &database_input_summary(input)->recordings.items[i];
        struct recording_names lacking = inputs->has_raw_stacks
                                             ? (struct recording_names){0}
                                             : names_lacking_in(recording, names);
        turn->has_kept_names |=
            !renames && (lacking.host != names->host || lacking.tags.count < names->tags.count);
        store_name_recordings(inputs->writer, renames ? names : &lacking);
        if (admit_stored(turn, recording, &lacking))
            ok = database_input_add(input, recording, inputs->writer, inputs->resolver, error);
        store_name_recordings(inputs->writer, names);
        free(lacking.tags.items);
    }
    database_input_close(input);
    return ok;
}

static bool add_input(struct turn *turn, enum input_type type, struct reel_error *error)
{
    if (type == INPUT_DATABASE)
        return add_database(turn, error);
    if (type != INPUT_LOG)
        return add_import(turn, error);
    struct reel_reader *reader = reel_reader_open(turn->path, error);
    return reader && add_log(turn, reader, LOG_FORMAT, error);
}

static bool has_symbol_options(const struct inputs *inputs)
{
    const struct search_paths *paths = &inputs->analysis->symbols.paths;
    const struct rules *rules = resolver_rules(inputs->resolver);
    for (size_t i = rules->default_count; i < rules->list.count; i++)
        if (!rule_is_for_libraries(&rules->list.items[i]))
            return true;
    return paths->binary || paths->sysroot || paths->debug_dirs.count;
}

bool inputs_add_all(struct inputs *inputs, void (*warn)(void *context, char *text), void *context,
                    struct reel_error *error)
{
    const struct strings *paths = &inputs->analysis->inputs;
    struct turn turn = {inputs, .copies = copies_create(paths)};
    store_name_recordings(inputs->writer, &inputs->analysis->names);
    for (size_t i = 0; i < paths->count; i++)
        inputs->has_raw_stacks |= input_type_of(paths->items[i]) != INPUT_DATABASE;
    bool ok = true;
    for (; ok && turn.index < paths->count; turn.index++) {
        turn.path = paths->items[turn.index];
        enum input_type type = input_type_of(turn.path);
        ok = add_input(&turn, type, error);
        if (ok)
            store_end_recording(inputs->writer);
    }
    copies_warn(turn.copies, warn, context);
    copies_destroy(turn.copies);
    if (!inputs->has_raw_stacks && turn.has_kept_names)
        warn(context,
             must_copy_text(
                 "recordings keep the host and the tags that they have in their databases; "
                 "to change those, give one database as the only input"));
    if (!inputs->has_raw_stacks && has_symbol_options(inputs))
        warn(context,
             must_copy_text("the inputs are already analyzed: --binary, --debug-dir, --sysroot and "
                            "--rules do not change them (but for 'library' and 'own' rules)"));
    return ok;
}
