/* Wires the stages: inputs go through one resolver into a store, and a profile reads it. */
#include "analyzer/input/inputs.h"
#include "analyzer/profile/own_code.h"
#include "analyzer/profile/recordings.h"
#include "common/memory.h"

static bool load_summary(struct profile *profile, struct reel_error *error)
{
    profile->store->type->load_summary(profile);
    return store_check(profile->store, error) && profile_choose_recordings(profile, error) &&
           profile_load_library_rules(profile, error);
}

static void check_library_rules(struct profile *profile, size_t first)
{
    if (first == profile->library_rules->list.count)
        return;
    struct profile stacks = profile_borrow(profile);
    profile->store->type->load_stacks(&stacks);
    profile_check_library_rules(profile, first, &stacks);
    profile_give_back(&stacks);
}

/* Of all the options for symbols, only rules on libraries still bear on a database. */
static void apply_to_database(struct profile *profile, const struct symbol_options *symbols)
{
    profile->ignored_symbols =
        symbols->paths.binary || symbols->paths.sysroot || symbols->paths.debug_dirs.count;
    size_t first = profile->library_rules->list.count;
    for (size_t i = 0; i < symbols->rule_files.count; i++)
        profile->ignored_symbols |=
            !profile_add_library_rules(profile, symbols->rule_files.items[i]);
    check_library_rules(profile, first);
}

/* Modules are weighed by samples. Those of a level that is computed from a log's other events would
 * count twice, but an import's level has its own. */
static void write_advice(struct profile *profile, const struct resolver *resolver)
{
    const struct summary *summary = &profile->summary;
    bool has_import = false;
    for (size_t i = 0; i < summary->recordings.count; i++)
        has_import |= !summary->recordings.items[i].is_log;
    double *weights = must_alloc((size_t)summary->stack_count + 1, sizeof *weights);
    for (size_t i = 0; i < summary->kinds.count; i++) {
        struct selection all = {.kind = &summary->kinds.items[i].kind};
        if (has_import || kind_source(all.kind) == all.kind)
            profile_sum(profile, &all);
        for (size_t row = 0; row < all.tally.rows.count; row++)
            weights[all.tally.rows.items[row].key.stack] +=
                (double)all.tally.rows.items[row].amount.samples;
        tally_deinit(&all.tally);
    }
    struct text_stream advice;
    struct module_weights modules = {0};
    resolver_weigh_modules(resolver, weights + 1, &modules);
    report_modules(&modules, text_stream_open(&advice));
    free(modules.modules.items);
    profile->summary.advice = profile_keep(profile, text_stream_close(&advice));
    free(weights);
}

/* Fills the profile's empty store, and loads the summary. */
static bool run_pipeline(const struct analysis *analysis, struct profile *profile,
                         struct reel_error *error)
{
    struct inputs inputs = {
        .analysis = analysis,
        .without_frames = profile->purpose == FOR_SUMMARY,
        .writer = store_writer_create(profile->store),
    };
    profile->was_analyzed = true;
    bool ok = store_check(profile->store, error) &&
              (inputs.resolver = resolver_create(&analysis->symbols, error)) &&
              inputs_add_all(&inputs, profile_keep_rule_warning, profile, error);
    if (ok)
        store_writer_finish(inputs.writer, inputs.resolver);
    store_writer_destroy(inputs.writer);
    ok = ok && load_summary(profile, error);
    if (ok && !inputs.without_frames) {
        write_advice(profile, inputs.resolver);
        if (inputs.has_raw_stacks)
            resolver_check_rules(inputs.resolver, profile_keep_rule_warning, profile);
        check_library_rules(profile, profile->library_rules->default_count);
    }
    resolver_destroy(inputs.resolver);
    return ok && store_check(profile->store, error);
}

static struct profile *profile_create(const char *path, enum purpose purpose)
{
    end_when_any_allocation_fails();
    struct profile *profile = must_alloc(1, sizeof *profile);
    *profile = (struct profile){.purpose = purpose, .summary.advice = ""};
    profile->path = profile_keep(profile, must_copy_text(path));
    return profile;
}

void profile_close(struct profile *profile)
{
    if (!profile)
        return;
    profile->store->type->close(profile->store);
    profile_deinit(profile);
    free(profile);
}

struct profile *analyze(const struct analysis *analysis, struct output *output,
                        struct reel_error *error)
{
    struct profile *profile = profile_create(output->path, FOR_QUERY);
    profile->store = store_type_for(profile->path)->create(profile->path, output);
    if (run_pipeline(analysis, profile, error))
        return profile;
    profile_close(profile);
    return NULL;
}

struct profile *profile_open(const char *path, const struct symbol_options *symbols,
                             const struct recording_choice *choice, enum purpose purpose,
                             struct reel_error *error)
{
    struct profile *profile = profile_create(path, purpose);
    profile->choice = *choice;
    const struct store_type *type = store_type_for(path);
    bool ok;
    if (type->exists(path)) {
        profile->store = type->open(profile->path);
        ok = load_summary(profile, error);
        if (ok)
            apply_to_database(profile, symbols);
    } else {
        profile->store = type->create(TEMPORARY_STORE_NAME, NULL);
        ok = run_pipeline(&(struct analysis){{&path, 1, 1}, .symbols = *symbols}, profile, error);
        profile->store->name = profile->path;
        if (!ok && error->code == ENOENT && strstr(path, "://"))
            reel_error_set(error, ENOENT,
                           "%s is no file; a ClickHouse address begins with clickhouse://, or with "
                           "clickhouses:// for TLS",
                           path);
        if (ok && purpose == FOR_SUMMARY && profile->summary.recordings.items[0].is_log)
            profile->summary.modules.count = 0; /* only those of futex waits are known */
    }
    if (ok && purpose == FOR_SELECTION)
        type->load_stacks(profile);
    if (ok && store_check(profile->store, error)) {
        profile->charge = symbols->charge;
        if (profile->charge == CHARGE_OWN)
            profile_charge_own_code(profile, profile->library_rules);
        profile_label_functions(profile, NULL);
        return profile;
    }
    profile_close(profile);
    return NULL;
}
