/* Chooses the commits, and reads their summaries. Of a recording that --host and --tag leave out,
 * only what bears on the others is read: its host, its tags, its kinds' names and its rules. */
#include <errno.h>

#include "analyzer/profile/recordings.h"
#include "analyzer/store/clickhouse/clickhouse.h"
#include "analyzer/store/reading.h"

enum {
    MOST_BATCHES = 1 << 26 /* in one run of a commit: two years of one a second */
};

/* The columns of COMMIT_COLUMNS. After the first two lines, each has the arrays of one list. */
/* clang-format off */
enum {
    ID, SOURCE, FORMAT, PROCESSOR, COMMAND,
    STATE, START_UNIX, DURATION, COMPLETE_FROM, CAPACITY, STORED_BYTES,
    PEAK, MAPPED_PEAK, SPAN_DEPTH, HAS_USAGE, HAS_TITLES,
    FIRST_BATCH, BATCH_COUNT,
    KIND_NAME, KIND_UNIT, KIND_SAMPLING, KIND_SHAPE, KIND_PERIOD, KIND_SAMPLES, KIND_COUNT, KIND_VALUE,
    PHASE_NAME, PHASE_START, PHASE_END,
    LOSS_REASON, LOSS_MEANING, LOSS_COUNT, LOSS_FROM, LOSS_TO,
    ACCOUNT_KIND, ACCOUNT_RECORDED, ACCOUNT_EXPECTED,
    MODULE_ID, MODULE_NAME, MODULE_PATH, MODULE_BUILD_ID, MODULE_DEBUG_INFO, MODULE_PROBLEM,
    MODULE_IS_MAIN,
};
/* clang-format on */

#define COMMIT_TYPES                                                                               \
    "isssssiiiii iiwbb [i[w [s[s[s[s[i[i[f[i [s[i[i [s[s[i[i[i [s[i[i [i[s[s[s[s[s[b"
#define COMMIT_COLUMNS                                                                             \
    "recording_id, source, format, processor, command,"                                            \
    " state, start_unix_ns, duration_ns, complete_from_ns,"                                        \
    " capacity, stored_bytes, peak_ns, mapped_peak_ns, span_depth, has_usage, has_titles,"         \
    " batches.first, batches.count, kinds.name, kinds.unit, kinds.sampling, kinds.shape,"          \
    " kinds.period, kinds.samples, kinds.count, kinds.value,"                                      \
    " phases.name, phases.start_ns, phases.end_ns,"                                                \
    " losses.reason, losses.meaning, losses.count, losses.from_ns, losses.to_ns,"                  \
    " accounts.kind, accounts.recorded, accounts.expected,"                                        \
    " modules.id, modules.name, modules.path, modules.build_id, modules.debug_info,"               \
    " modules.problem, modules.is_main"

#define IN_ORDER_OF_PUSHING "order by pushed_unix_ns, recording_id"

static const char *keep_known(struct clickhouse *database, struct rows *row, size_t column)
{
    return *rows_text(row, column) ? keep_text(database, row, column) : NULL;
}

static void read_library_rules(struct profile *profile, struct clickhouse *database,
                               struct rows *row, struct interner *known)
{
    while (rows_next_item(row, 7, 8)) {
        struct stored_rule rule = {keep_text(database, row, 7), keep_text(database, row, 8)};
        bool is_new;
        intern(known, &rule, sizeof rule, &is_new);
        if (is_new)
            array_push(&profile->stored_rules, rule);
    }
}

static unsigned claim_names(struct clickhouse *database, struct rows *row)
{
    unsigned clash_count = 0;
    while (rows_next_item(row, 4, 6)) {
        struct kind kind = {rows_text(row, 4),
                            .sampling = rows_enum(database, row, 5, sampling_names),
                            .shape = rows_enum(database, row, 6, shape_names)};
        clash_count += claim_kind_name(&database->claims, &kind);
    }
    return clash_count;
}

static void list_recordings(struct profile *profile, struct clickhouse *database)
{
    struct interner rules = {0};
    struct rows *row = rows_query(
        &database->client, "iis[s [s[s[s [s[s",
        "recording_id, commit_id, host, arrayMap((k, v) -> concat(k, '=', v), tags.key, "
        "tags.value),"
        " kinds.name, kinds.sampling, kinds.shape, library_rules.place, library_rules.rule"
        " from %s where commit_id in (select last_commit_id from %s) " IN_ORDER_OF_PUSHING,
        all_shards(database, "recording"), own_shard(database, "last_commit"));
    while (rows_next(row)) {
        bool is_new;
        uint32_t number = id_map_add(&database->recordings, (uint64_t)rows_int(row, 0), &is_new);
        if (!is_new)
            continue; /* a commit that was sent again */
        struct chosen_commit commit = {(uint64_t)rows_int(row, 1),
                                       .clash_count = claim_names(database, row)};
        array_push(&database->commits, commit);
        struct recording recording = {.id = number + 1, .host = keep_known(database, row, 2)};
        while (rows_next_item(row, 3, 3))
            array_push(&recording.tags, keep_text(database, row, 3));
        array_push(&profile->summary.recordings, recording);
        read_library_rules(profile, database, row, &rules);
    }
    interner_deinit(&rules);
}

static void read_fields(struct clickhouse *database, struct rows *row, struct recording *recording)
{
    recording->source = keep_text(database, row, SOURCE);
    recording->format = keep_text(database, row, FORMAT);
    recording->is_log = format_is_log(recording->format);
    recording->processor = keep_known(database, row, PROCESSOR);
    recording->command = keep_known(database, row, COMMAND);
    recording->state = rows_enum(database, row, STATE, state_names);
    recording->start_unix_ns = rows_int(row, START_UNIX);
    recording->duration_ns = rows_int(row, DURATION);
    recording->complete_from_ns = rows_int(row, COMPLETE_FROM);
    recording->capacity = rows_int(row, CAPACITY);
    recording->stored_bytes = rows_int(row, STORED_BYTES);
    recording->peak_ns = rows_int(row, PEAK);
    recording->identity = (uint64_t)rows_int(row, ID);
    struct chosen_commit *commit = commit_of(database, recording);
    commit->mapped_peak_ns = rows_int(row, MAPPED_PEAK);
    commit->span_depth = (uint32_t)rows_int(row, SPAN_DEPTH);
    while (rows_next_item(row, FIRST_BATCH, BATCH_COUNT) &&
           expect_whole(database, rows_int(row, BATCH_COUNT) <= MOST_BATCHES))
        for (int64_t i = 0; i < rows_int(row, BATCH_COUNT); i++)
            array_push(&commit->batches, (uint64_t)rows_int(row, FIRST_BATCH) + (uint64_t)i);
}

static void read_kinds(struct clickhouse *database, struct rows *row, struct recording *recording)
{
    while (rows_next_item(row, KIND_NAME, KIND_VALUE)) {
        struct kind kind = {
            keep_text(database, row, KIND_NAME), keep_text(database, row, KIND_UNIT),
            rows_enum(database, row, KIND_SAMPLING, sampling_names),
            rows_enum(database, row, KIND_SHAPE, shape_names), rows_int(row, KIND_PERIOD)};
        array_push(&recording->kinds, (struct kind_total){kind, (double)rows_int(row, KIND_SAMPLES),
                                                          rows_real(row, KIND_COUNT),
                                                          (double)rows_int(row, KIND_VALUE)});
    }
}

static void read_accounts(struct clickhouse *database, struct rows *row,
                          struct recording *recording)
{
    bool has_wall_kind = false;
    for (size_t i = 0; i < recording->kinds.count; i++)
        has_wall_kind |= kind_has_states(&recording->kinds.items[i].kind);
    while (rows_next_item(row, ACCOUNT_KIND, ACCOUNT_EXPECTED)) {
        const char *kind = keep_text(database, row, ACCOUNT_KIND);
        struct coverage coverage = {kind, rows_int(row, ACCOUNT_RECORDED),
                                    rows_int(row, ACCOUNT_EXPECTED),
                                    has_wall_kind && strcmp(kind, WALL_COVERAGE) == 0};
        if (strcmp(kind, WAITS_COVERAGE) != 0) {
            array_push(&recording->coverages, coverage);
        } else {
            coverage.kind = WALL_COVERAGE;
            recording->without_wall_kind = coverage;
        }
    }
}

static void read_history(struct clickhouse *database, struct rows *row, struct recording *recording)
{
    while (rows_next_item(row, PHASE_NAME, PHASE_END))
        array_push(&recording->phases,
                   (struct recorded_phase){keep_text(database, row, PHASE_NAME),
                                           rows_int(row, PHASE_START), rows_int(row, PHASE_END)});
    while (rows_next_item(row, LOSS_REASON, LOSS_TO)) {
        struct loss loss = {keep_text(database, row, LOSS_REASON),
                            keep_known(database, row, LOSS_MEANING),
                            .count = (double)rows_int(row, LOSS_COUNT)};
        if (rows_int(row, LOSS_TO) != NO_TIME) {
            loss.from_ns = rows_int(row, LOSS_FROM);
            loss.to_ns = rows_int(row, LOSS_TO);
        }
        recording_add_loss(recording, loss);
    }
}

static void read_modules(struct profile *profile, struct clickhouse *database, struct rows *row)
{
    while (rows_next_item(row, MODULE_ID, MODULE_IS_MAIN)) {
        bool is_new;
        uint32_t number =
            id_map_add(&database->modules, (uint64_t)rows_int(row, MODULE_ID), &is_new);
        if (is_new) {
            struct profile_module module = {
                keep_text(database, row, MODULE_NAME), keep_text(database, row, MODULE_PATH),
                keep_text(database, row, MODULE_BUILD_ID),
                .debug_info = keep_text(database, row, MODULE_DEBUG_INFO)};
            module.problem = keep_known(database, row, MODULE_PROBLEM);
            module.origin = origin_of_module(module.path, module.debug_info);
            array_push(&profile->summary.modules, module);
        }
        profile->summary.modules.items[number].is_main |= rows_int(row, MODULE_IS_MAIN) != 0;
    }
}

static void load_commits(struct profile *profile, struct clickhouse *database)
{
    struct summary *summary = &profile->summary;
    row_buffer *ids = client_table(&database->client, "chosen_commit", "id UInt64, commit UInt64");
    for (size_t i = 0; i < summary->recordings.count; i++) {
        row_put_fixed(ids, database->recordings.ids.items[summary->recordings.items[i].id - 1], 8);
        row_put_fixed(ids, commit_of(database, &summary->recordings.items[i])->id, 8);
    }
    size_t count = 0;
    struct rows *row =
        rows_query(&database->client, COMMIT_TYPES,
                   COMMIT_COLUMNS " from %s where recording_id in (select id from"
                                  " chosen_commit) and commit_id in (select commit from"
                                  " chosen_commit) " IN_ORDER_OF_PUSHING,
                   all_shards(database, "recording"));
    while (rows_next(row)) {
        struct recording *recording = recording_with_id(profile, rows_int(row, ID));
        if (!recording || recording->source)
            continue;
        read_fields(database, row, recording);
        read_kinds(database, row, recording);
        read_accounts(database, row, recording);
        read_history(database, row, recording);
        read_modules(profile, database, row);
        summary->has_usage |= rows_int(row, HAS_USAGE) != 0;
        summary->has_titles |= rows_int(row, HAS_TITLES) != 0;
        count++;
    }
    expect_whole(database, count == summary->recordings.count);
}

static void list_batches(const struct summary *summary, struct clickhouse *database)
{
    row_buffer *rows = client_table(&database->client, "chosen_batch", "batch_id UInt64");
    for (size_t i = 0; i < summary->recordings.count; i++)
        put_batches(rows, commit_of(database, &summary->recordings.items[i]));
}

static void load_activities(struct profile *profile, struct clickhouse *database)
{
    array_push(&profile->activities, (struct activity){0});
    id_map_add(&database->activities, 0, NULL);
    if (!profile_builtin(profile, BUILTIN_WALL))
        return;
    struct rows *row = rows_query(&database->client, "issb",
                                  ACTIVITY_KEY ", state, reason, idle from %s where " IS_CHOSEN
                                               " and state != '' group by state, reason, idle"
                                               " order by state, reason, idle",
                                  all_shards(database, "context"));
    while (rows_next(row)) {
        bool is_new;
        id_map_add(&database->activities, (uint64_t)rows_int(row, 0), &is_new);
        if (expect_whole(database, is_new))
            array_push(&profile->activities,
                       (struct activity){rows_enum(database, row, 1, thread_state_names),
                                         keep_known(database, row, 2), rows_int(row, 3)});
    }
}

static void add_process(void *argument, const struct process_memory *process)
{
    array_push(&profile_recording(argument, process->recording_id)->processes,
               (struct recorded_process){process->pid, process->title});
}

void clickhouse_load_summary(struct profile *profile)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    struct store *store = profile->store;
    list_recordings(profile, database);
    if (!profile->summary.recordings.count)
        store_fail(store, ENOENT, "%s has no recordings yet", store->name);
    store->failed = store->failed || !profile_choose_recordings(profile, &store->error);
    load_commits(profile, database);
    if (store->failed)
        return;
    join_kinds(profile);
    list_batches(&profile->summary, database);
    load_activities(profile, database);
    if (profile->purpose == FOR_SUMMARY) {
        clickhouse_list_processes(profile, 0, add_process, profile);
        sum_endings(profile);
    }
}
