/* Its store has only what ranking asks for. Stacks, locations and functions keep the resolver's
 * ids, and its frames and texts are borrowed. */
#include "analyzer/follow/snapshot.h"

#include "analyzer/input/contexts.h"
#include "analyzer/profile/managed.h"
#include "common/memory.h"

struct snapshot {
    struct store store;
    const struct running_totals *totals;
    struct tally sums;
    const char **kind_names; /* by the log's ids */
};

static bool is_of_kind(const struct snapshot *snapshot, struct tally_key key,
                       const struct kind *kind)
{
    if (key.label_set == KEY_OF_LEVEL)
        return builtin_of(kind) == builtin_of(snapshot->totals->level_kind);
    return strcmp(snapshot->kind_names[key.label_set], kind->name) == 0;
}

/* Each of the log's kinds has two activities: not idle, and idle. */
static void select_sums(const struct profile *profile, struct selection *selection, size_t count)
{
    (void)count;
    const struct snapshot *snapshot = (struct snapshot *)profile->store;
    for (size_t i = 0; i < snapshot->sums.rows.count; i++) {
        const struct tally_row *row = &snapshot->sums.rows.items[i];
        if (!is_of_kind(snapshot, row->key, selection->kind))
            continue;
        struct tally_key key = {.stack = row->key.stack};
        if (kind_has_states(selection->kind))
            key.activity = 1 + 2 * row->key.label_set + row->key.activity;
        bool is_of_caller = row->key.size == ROW_OF_CALLER;
        if (is_of_caller)
            key.stack--;
        else if (selection->filter.managed_only && profile->managed_ids)
            key.stack = profile->managed_ids[key.stack];
        if (filter_accepts_activity(&selection->filter, &profile->activities.items[key.activity]))
            tally_add(is_of_caller ? &selection->callers : &selection->tally, key, &row->amount);
    }
}

static void list_names(const struct profile *profile, enum name_list list, name_visitor *visit,
                       void *argument)
{
    const struct interner *names = &((struct snapshot *)profile->store)->totals->sieve.names[list];
    for (size_t i = 0; i < names->entries.count; i++)
        if (!visit(argument, names->entries.items[i].data))
            return;
}

static int64_t span_limit(const struct profile *profile, const struct filter *filter)
{
    (void)profile;
    return filter->slower_than.is_given ? filter->slower_than.ns : -1;
}

static void close_snapshot(struct store *store)
{
    struct snapshot *snapshot = (struct snapshot *)store;
    tally_deinit(&snapshot->sums);
    free(snapshot->kind_names);
    free(snapshot);
}

static const struct store_type snapshot_store = {.close = close_snapshot,
                                                 .list_names = list_names,
                                                 .select = select_sums,
                                                 .span_limit = span_limit};

static const char *add_kind(struct profile *profile, const struct reel_summary *log,
                            struct kind kind, double samples)
{
    kind.name = profile_keep(profile, kind_name_in_log(log, &kind));
    for (size_t i = 0; kind_yields(&kind) && i < log->kind_count; i++) {
        struct kind other = kind_from_log(log->kinds[i]);
        if (!kind_yields(&other) && strcmp(other.name, kind.name) == 0)
            kind.name = profile_keep(profile, must_format(RENAMED_KIND_PREFIX "%s", kind.name));
    }
    kind_totals *kinds = &profile->summary.kinds;
    size_t i = 0;
    while (i < kinds->count && strcmp(kinds->items[i].kind.name, kind.name) != 0)
        i++;
    if (i == kinds->count)
        array_push(kinds, (struct kind_total){.kind = kind});
    kinds->items[i].samples += samples;
    return kind.name;
}

static void add_kinds(struct profile *profile, struct snapshot *snapshot)
{
    const struct running_totals *totals = snapshot->totals;
    snapshot->kind_names = must_alloc(totals->kinds.count, sizeof *snapshot->kind_names);
    array_push(&profile->activities, (struct activity){0});
    for (size_t id = 0; id < totals->kinds.count; id++) {
        const struct reel_kind *logged = totals->summary->kinds[id];
        struct kind kind = kind_from_log(logged);
        snapshot->kind_names[id] =
            add_kind(profile, totals->summary, kind, (double)totals->kinds.items[id].samples);
        for (size_t i = 0; i < BUILTIN_COUNT; i++) {
            struct kind level = builtins[i].kind;
            level.period = kind.period;
            if (kind_is_level(&level) && level.sampling == kind.sampling)
                add_kind(profile, totals->summary, level, 0);
        }
        const char *reason = *logged->reason ? logged->reason : NULL;
        array_push(&profile->activities, (struct activity){logged->state, reason, false});
        array_push(&profile->activities, (struct activity){logged->state, reason, true});
    }
    kinds_sort(&profile->summary.kinds);
}

static void add_modules(struct profile *profile, const struct resolver *resolver)
{
    for (size_t id = 0; id < resolver_module_count(resolver); id++) {
        const struct module *module = resolver_module(resolver, id);
        array_push(&profile->summary.modules,
                   (struct profile_module){module->name, module->path, module->build_id,
                                           debug_info_name(module->debug_info), module->is_main,
                                           module->origin, module->problem});
    }
}

static void add_location(struct profile *profile, const struct location *location)
{
    const struct profile_module *modules = profile->summary.modules.items;
    profile->locations.items[location->id] = (struct profile_location){
        .function = location->function_id,
        .line = location->line,
        .file = location->file,
        .module = location->module ? &modules[location->module->id] : NULL};
    while (profile->functions.count <= location->function_id)
        array_push(&profile->functions, "");
    profile->functions.items[location->function_id] = location->function;
}

/* A location that was never in a stack stays empty, so that its function has no namesake. */
static void add_stacks(struct profile *profile, struct running_totals *totals)
{
    const struct resolver *resolver = totals->raw_stacks.resolver;
    size_t location_count = resolver_location_count(resolver);
    while (totals->used_locations.count < location_count)
        array_push(&totals->used_locations, false);
    array_push(&profile->stacks, (struct profile_stack){0});
    for (size_t id = 0; id < resolver_stack_count(resolver); id++) {
        static const struct logical_stack none;
        const struct logical_stack *stack = resolver_stack(resolver, id) ?: &none;
        array_push(&profile->stacks,
                   (struct profile_stack){stack->depth, stack->ending, stack->frames});
        for (uint32_t i = 0; i < stack->depth; i++)
            totals->used_locations.items[stack->frames[i].location] = true;
    }
    for (size_t id = 0; id < location_count; id++) {
        array_push(&profile->locations, (struct profile_location){.file = ""});
        if (totals->used_locations.items[id])
            add_location(profile, resolver_location(resolver, id));
    }
}

/* Each folded row of a leaf gets a stack. The sums' index is of no use after this. */
static void add_leaves(struct profile *profile, struct tally *sums)
{
    struct stack_frame *frames =
        profile_keep(profile, must_alloc(sums->rows.count, sizeof *frames));
    for (size_t i = 0; i < sums->rows.count; i++) {
        struct tally_key *key = &sums->rows.items[i].key;
        if (key->size < ROW_OF_LEAF)
            continue;
        frames[i].location = (key->stack - 1) & INT32_MAX;
        struct profile_stack leaf = {key->stack != 0, (enum reel_ending)(key->size - ROW_OF_LEAF),
                                     &frames[i]};
        key->stack = (uint32_t)profile->stacks.count;
        array_push(&profile->stacks, leaf);
    }
    profile->summary.stack_count = (uint32_t)profile->stacks.count - 1;
}

static void add_loss(struct recording *recording, struct reel_loss loss, const char *meaning)
{
    if (loss.count)
        array_push(&recording->losses,
                   (struct loss){loss.reason, meaning ?: reel_loss_meaning(loss.reason),
                                 (double)loss.count, loss.from_ns, loss.to_ns});
}

static void add_count(struct recording *recording, const char *reason, uint64_t count)
{
    add_loss(recording, (struct reel_loss){reason, .count = count}, NULL);
}

static void add_losses(struct recording *recording, const struct running_totals *totals)
{
    const struct reel_summary *log = totals->summary;
    for (size_t i = 0; i < log->loss_count; i++)
        add_loss(recording, log->losses[i], NULL);
    for (size_t i = 0; i < STACK_LOSS_COUNT; i++)
        add_loss(recording,
                 (struct reel_loss){stack_loss_texts[i].reason, .count = totals->stack_losses[i]},
                 stack_loss_texts[i].meaning);
    add_count(recording, "follow_marks_late", totals->late_marks);
    if (asked_level(totals))
        add_count(recording, "follow_blocks_late", level_late_changes(asked_level(totals)));
    if (!totals->gate)
        return;
    struct gate_losses spans = span_gate_losses(totals->gate);
    add_count(recording, "follow_span_unfinished", spans.unfinished);
    add_count(recording, "follow_span_short", spans.too_short);
    add_count(recording, "span_records_missing", log->being_written ? 0 : spans.awaited);
}

static void add_coverages(struct profile *profile, struct recording *recording,
                          const struct running_totals *totals)
{
    struct account_basis basis = {
        profile_builtin(profile, BUILTIN_CPU),
        totals->levels[0] && profile_builtin(profile, BUILTIN_ALLOC),
        totals->levels[0] && profile_builtin(profile, BUILTIN_MAPPED),
        totals->cpu_ns,
        reel_tail_unbroken_from(totals->tail) ? 0 : totals->summary->cpu_used_ns,
    };
    struct coverage coverages[MOST_ACCOUNT_COVERAGES];
    size_t count = accounts_list_coverages(&totals->accounts, basis, coverages);
    for (size_t i = 0; i < count; i++)
        array_push(&recording->coverages, coverages[i]);
}

/* It passes for finished, as that it is not is no news to someone who follows it. */
static void add_recording(struct profile *profile, const struct running_totals *totals)
{
    const struct reel_summary *log = totals->summary;
    struct recording recording = {.source = profile->path,
                                  .format = LOG_FORMAT,
                                  .host = log->recording.host,
                                  .processor = machine_name(log->recording.machine),
                                  .command = log->recording.command,
                                  .start_unix_ns = log->recording.start_unix_ns,
                                  .duration_ns = log->duration_ns,
                                  .is_log = true,
                                  .state = RECORDING_FINISHED,
                                  .complete_from_ns = log->complete_from_ns,
                                  .id = 1,
                                  .peak_ns = NO_TIME};
    for (size_t i = 0; i < totals->phases.count; i++)
        array_push(&recording.phases, totals->phases.items[i]);
    add_losses(&recording, totals);
    add_coverages(profile, &recording, totals);
    array_push(&profile->summary.recordings, recording);
}

struct profile *snapshot_create(struct running_totals *totals, const char *path,
                                struct reel_error *error)
{
    struct snapshot *snapshot = must_alloc(1, sizeof *snapshot);
    *snapshot = (struct snapshot){{.type = &snapshot_store, .name = path}, .totals = totals};
    if (!running_totals_gather(totals, &snapshot->sums, error)) {
        close_snapshot(&snapshot->store);
        return NULL;
    }
    struct profile *profile = must_alloc(1, sizeof *profile);
    *profile = (struct profile){path, &snapshot->store, FOR_SELECTION, .summary.advice = ""};
    add_kinds(profile, snapshot);
    add_recording(profile, totals);
    add_modules(profile, totals->raw_stacks.resolver);
    add_stacks(profile, totals);
    add_leaves(profile, &snapshot->sums);
    if (totals->filter.managed_only)
        profile_add_managed_stacks(profile);
    profile_label_functions(profile, NULL);
    return profile;
}
