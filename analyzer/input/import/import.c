/* Parse, subtract the base, place the binaries; then resolve and scale each record. */
#include "analyzer/input/import/import.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "analyzer/input/import/parse.h"
#include "analyzer/input/import/stack_builder.h"
#include "common/text/quantity.h"

enum {
    FIRST_GO_TO_SCALE_MUTEXES = 20, /* Go 1.20 */
    EXPLAINED_STACKS = 5,
};

struct importer {
    const struct import_options *options;
    struct store_writer *store;
    struct resolver *resolver;
    struct snapshot snapshot;
    struct layout layout;
    struct stack_builder stacks;
    uint64_t shrunk, records, records_with_bare_address, records_with_doubtful_repeat;
    uint64_t records_with_unchecked_name;
    bool period_guessed, base_is_incomplete;
};

static bool parse(const char *path, struct file_data data, struct snapshot *snapshot,
                  struct reel_error *error)
{
    bool ok = snapshot_parse(path, data.bytes, data.size, snapshot, error);
    free(data.bytes);
    return ok;
}

static bool subtract_base(struct importer *importer, const char *path, struct reel_error *error)
{
    const char *base_path = importer->options->base;
    struct snapshot base = {0};
    struct file_data data;
    bool ok =
        file_load(base_path, FILE_MAX_SIZE, &data, error) && parse(base_path, data, &base, error);
    const char *problem =
        ok ? snapshot_subtract(&importer->snapshot, &base, &importer->shrunk) : NULL;
    importer->base_is_incomplete = base.cut || base.missing;
    snapshot_deinit(&base);
    bool is_cut = importer->snapshot.cut || importer->snapshot.missing;
    if (problem)
        return reel_fail(error, EINVAL, "%s cannot be the base of %s: %s%s", base_path, path,
                         problem, is_cut ? "; or else the later snapshot is cut short" : "");
    return ok;
}

/* From 1.20 on, Go multiplies a mutex profile by its period itself, yet prints the same header.
 * Without a binary to tell the version, assume that it did if all counts are multiples of that. */
static void settle_mutex_period(struct importer *importer)
{
    struct snapshot *snapshot = &importer->snapshot;
    if (strcmp(snapshot->format, "go-mutex") != 0 || snapshot->period <= 1)
        return;
    if (importer->layout.go_minor || snapshot->from_gccgo) {
        snapshot->period_applied = importer->layout.go_minor >= FIRST_GO_TO_SCALE_MUTEXES;
        return;
    }
    snapshot->period_applied = true;
    for (size_t i = 0; i < snapshot->samples.count; i++)
        snapshot->period_applied &= snapshot_amounts(snapshot, i)->count % snapshot->period == 0;
    importer->period_guessed = snapshot->period_applied;
}

static int64_t samples_behind(const struct snapshot *snapshot, const struct kind *kind,
                              struct snapshot_amount raw)
{
    if (raw.count <= 0)
        return 1;
    if (snapshot->source == SOURCE_PPROF && kind->sampling == REEL_SAMPLING_HEAP &&
        snapshot->period > 1) {
        /* The count is an estimate. Undoing that tells `diff` how noisy it is. */
        struct reel_kind sampled = {.sampling = REEL_SAMPLING_HEAP,
                                    .period = (uint64_t)snapshot->period};
        return llround(
            fmax(1, (double)raw.count / reel_weigh(&sampled, raw.value / raw.count).count));
    }
    return snapshot->period_applied && raw.count >= snapshot->period ? raw.count / snapshot->period
                                                                     : raw.count;
}

static void add_record(struct importer *importer, size_t index, size_t measure, uint32_t kind_id)
{
    const struct snapshot *snapshot = &importer->snapshot;
    const struct snapshot_sample *sample = &snapshot->samples.items[index];
    const struct kind *kind = &snapshot->measures[measure];
    struct snapshot_amount raw = snapshot_amounts(snapshot, index)[measure];
    struct snapshot_amount scaled = snapshot_scale(snapshot, raw);
    if (!scaled.count && !scaled.value)
        return;
    struct stack_request request = stack_builder_request(&importer->stacks, sample, kind);
    struct snapshot_amount each = kind->sampling == REEL_SAMPLING_HEAP ? raw : scaled;
    struct record record = {
        .kind = kind_id,
        .resolved = resolver_resolve(importer->resolver, &request),
        .samples = samples_behind(snapshot, kind, raw),
        .count = (double)scaled.count,
        .value = scaled.value,
        .raw_value = each.count > 0 ? each.value / each.count : each.value,
        .labels = sample->label_count ? &snapshot->labels.items[sample->first_label] : NULL,
        .label_count = sample->label_count,
    };
    if (kind->sampling == REEL_SAMPLING_HEAP && sample->size)
        record.raw_value = sample->size;
    store_add_record(importer->store, &record);
    importer->records++;
    importer->records_with_doubtful_repeat += importer->stacks.has_doubtful_repeat;
    importer->records_with_bare_address += importer->stacks.has_bare_address;
    importer->records_with_unchecked_name += importer->stacks.has_unchecked_name;
}

static void add_measure(struct importer *importer, size_t measure)
{
    const struct snapshot *snapshot = &importer->snapshot;
    struct kind what = snapshot->measures[measure];
    if (what.sampling == REEL_SAMPLING_HEAP || what.sampling == REEL_SAMPLING_CPU)
        what.period = snapshot->period; /* for the others, it is not in their unit */
    /* A kind that the source left at zero, as jemalloc does `alloc`, was not measured. */
    bool measured = !snapshot->samples.count || importer->options->base;
    for (size_t i = 0; !measured && i < snapshot->samples.count; i++)
        measured = snapshot_amounts(snapshot, i)[measure].count ||
                   snapshot_amounts(snapshot, i)[measure].value;
    if (!measured && measure > 0)
        return;
    uint32_t kind = store_kind(importer->store, &what);
    for (size_t i = 0; i < snapshot->samples.count; i++)
        add_record(importer, i, measure, kind);
}

static void add_loss(struct importer *importer, const char *reason, uint64_t count,
                     const char *meaning)
{
    if (count)
        store_loss(importer->store, &(struct reel_loss){reason, .count = count}, meaning);
}

static void add_address_losses(struct importer *importer)
{
    const struct snapshot *snapshot = &importer->snapshot;
    bool lacks_binary = !importer->options->paths->binary && !importer->layout.main;
    if (lacks_binary && snapshot->source == SOURCE_GO && snapshot->lines.count)
        add_loss(importer, "import_without_binary", importer->records,
                 "No binary was given, so names come from the profile's comments and other frames "
                 "keep their addresses; add --binary EXE.");
    else if (lacks_binary)
        add_loss(importer, "import_without_binary", importer->records_with_bare_address,
                 "No binary was given, so frames keep their addresses; add --binary EXE.");
    else if (!snapshot->mappings.count)
        add_loss(importer, "import_binary_unused", importer->records,
                 "The binary is position-independent, and the profile has neither a memory map nor "
                 "comments that match its symbols, so it was not used.");
    else
        add_loss(importer, "import_address_unmapped", importer->records_with_bare_address,
                 "Some frames keep their addresses, because the profile does not say what was "
                 "loaded there.");
    add_loss(importer, "import_file_unchecked", importer->records_with_unchecked_name, NULL);
    add_loss(importer, "import_inlines_misnamed", importer->records_with_doubtful_repeat,
             "gccgo's protobuf gives an inlined function's callers its own name, and no binary "
             "with DWARF was found to mend that; add --binary EXE.");
}

static void add_losses(struct importer *importer)
{
    const struct snapshot *snapshot = &importer->snapshot;
    if (snapshot->source != SOURCE_JAVA)
        add_address_losses(importer);
    if (snapshot->cut) {
        char *meaning = must_format(
            "The profile seems cut short: %s. Records or names may be missing.", snapshot->cut);
        add_loss(importer, "import_cut_short", 1, meaning);
        free(meaning);
    }
    if (snapshot->is_scaled_up || snapshot->is_rounded) {
        char *meaning = must_format("The file's numbers have fractions, so they are shown in %s%s.",
                                    snapshot->is_scaled_up ? snapshot->measures[0].unit : "wholes",
                                    snapshot->is_rounded ? ", and rounded" : "");
        add_loss(importer, "import_fractions", 1, meaning);
        free(meaning);
    }
    add_loss(importer, "import_base_incomplete", importer->base_is_incomplete, NULL);
    add_loss(importer, "import_records_missing", snapshot->missing, NULL);
    add_loss(importer, "import_base_larger", importer->shrunk,
             "Some records are smaller than in the base, and count as zero.");
    add_loss(importer, "import_period_guessed", importer->period_guessed ? importer->records : 0,
             "The mutex profile was taken to be scaled already, as from Go 1.20 on; --binary EXE "
             "settles it.");
}

/* Explains the heaviest records of the last measure, which is the one that pprof shows. */
static void explain(struct importer *importer, FILE *out)
{
    struct snapshot *snapshot = &importer->snapshot;
    size_t measure = snapshot->measure_count - 1;
    for (int shown = 0; shown < EXPLAINED_STACKS;) {
        size_t heaviest = 0;
        int64_t most = 0;
        for (size_t i = 0; i < snapshot->samples.count; i++) {
            int64_t value = snapshot_scale(snapshot, snapshot_amounts(snapshot, i)[measure]).value;
            heaviest = value > most ? i : heaviest;
            most = value > most ? value : most;
        }
        if (!most && (shown || !measure--))
            return;
        if (!most)
            continue;
        const struct kind *what = &snapshot->measures[measure];
        fprintf(out, "\nRecord %zu: %s\n", heaviest + 1,
                quantity_of((double)most, what->unit).text);
        struct stack_request request =
            stack_builder_request(&importer->stacks, &snapshot->samples.items[heaviest], what);
        resolver_explain(importer->resolver, &request, out);
        snapshot_amounts(snapshot, heaviest)[measure] = (struct snapshot_amount){0};
        shown++;
    }
}

static bool add_recording(struct importer *importer, const char *path, struct reel_error *error)
{
    const struct snapshot *snapshot = &importer->snapshot;
    const struct reel_module *main = importer->layout.main;
    settle_mutex_period(importer);
    store_begin_recording(importer->store, &(struct recording){
                                               .source = path,
                                               .format = snapshot->format,
                                               .identity = importer->options->identity,
                                               .processor = machine_name(snapshot->machine),
                                               .command = main ? main->path : NULL,
                                               .start_unix_ns = snapshot->start_unix_ns,
                                               .duration_ns = snapshot->duration_ns,
                                           });
    stack_builder_init(snapshot, &importer->layout, &importer->stacks);
    for (size_t measure = 0; measure < snapshot->measure_count; measure++)
        add_measure(importer, measure);
    add_losses(importer);
    if (importer->options->explain)
        explain(importer, importer->options->explain);
    stack_builder_deinit(&importer->stacks);
    return store_writer_check(importer->store, error);
}

bool import_file(const char *path, struct file_data data, const struct import_options *options,
                 struct store_writer *store, struct resolver *resolver, struct reel_error *error)
{
    struct importer importer = {.options = options, .store = store, .resolver = resolver};
    bool ok = parse(path, data, &importer.snapshot, error) &&
              (!options->base || subtract_base(&importer, path, error)) &&
              layout_init(path, &importer.snapshot, options->paths, &importer.layout, error) &&
              add_recording(&importer, path, error);
    layout_deinit(&importer.layout);
    snapshot_deinit(&importer.snapshot);
    return ok;
}
