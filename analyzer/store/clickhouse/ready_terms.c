#include "analyzer/store/clickhouse/ready_terms.h"

#include "analyzer/profile/thread_choice.h"
#include "analyzer/store/clickhouse/quote.h"

enum {
    MANY_PHASES = 100, /* of one recording */
};

#define NO_WINDOW ((struct window){FOREVER, NO_TIME})

struct window find_life(const struct ready_subject *subject, const struct recording *recording)
{
    const struct kind *kind = subject->kind;
    window_list windows = filter_windows(subject->filter, recording);
    bool has_peak = kind->shape == KIND_PEAK && recording->is_log && windows.count &&
                    stored_kind_name(clickhouse_of(subject->profile->store), recording, kind);
    int64_t peak_ns =
        has_peak ? search_for_peak(subject->profile, kind, recording, windows) : NO_TIME;
    free(windows.items);
    return level_window(subject->filter, recording, kind, peak_ns);
}

static void put_window(row_buffer *rows, struct window window)
{
    row_put_fixed(rows, (uint64_t)window.from_ns, 8);
    row_put_fixed(rows, (uint64_t)window.to_ns, 8);
}

void send_chosen_times(const struct ready_subject *subject, size_t first, size_t count)
{
    struct clickhouse *database = clickhouse_of(subject->profile->store);
    row_buffer *times = client_table(&database->client, "chosen_time",
                                     "recording_id UInt64, from_ns Int64, to_ns Int64,"
                                     " live_from_ns Int64, live_to_ns Int64,"
                                     " complete_from_ns Int64, stored_kind String");
    row_buffer *each = client_table(&database->client, "chosen_windows",
                                    "recording_id UInt64, from_ns Int64, to_ns Int64");
    for (size_t i = first; i < first + count; i++) {
        const struct recording *recording = &subject->profile->summary.recordings.items[i];
        uint64_t id = database->recordings.ids.items[recording->id - 1];
        window_list windows = filter_windows(subject->filter, recording);
        const char *stored_kind =
            subject->kind ? stored_kind_name(database, recording, subject->kind) : NULL;
        row_put_fixed(times, id, 8);
        put_window(times, windows.count ? windows_hull(windows) : NO_WINDOW);
        put_window(times, subject->lives ? subject->lives[i] : NO_WINDOW);
        row_put_fixed(times, (uint64_t)recording->complete_from_ns, 8);
        row_put_text(times, stored_kind ?: "?"); /* which it has no rows of, as '' might */
        for (size_t j = 0; j < windows.count; j++) {
            row_put_fixed(each, id, 8);
            put_window(each, windows.items[j]);
        }
        free(windows.items);
    }
}

/* On a row of `context`. A log's level is computed from its blocks, and an import's is given. */
static const char *subject_condition(struct clickhouse *database, const struct kind *kind)
{
    if (!is_level_of_blocks(kind))
        return kind ? kind_condition(database, kind) : "0";
    return sql_format(database, "if(process_id = 0, %s, %s)", kind_condition(database, kind),
                      kind_condition(database, kind_source(kind)));
}

/* On a row of `stall`. A loop's name may be that of no event's thread. */
static const char *loop_condition(const struct profile *profile, const struct filter *filter)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    if (!filter->threads.count)
        return "1";
    struct thread_choice choice;
    thread_choice_init(&choice, profile, filter);
    row_buffer *names = client_table(&database->client, "chosen_loop", "thread String");
    struct rows *row =
        rows_query(&database->client, "s", "thread from %s where " IS_CHOSEN " group by thread",
                   all_shards(database, "stall"));
    while (rows_next(row))
        if (thread_choice_accepts(&choice, rows_text(row, 0)))
            row_put_text(names, rows_text(row, 0));
    thread_choice_deinit(&choice);
    return "thread in (select thread from chosen_loop)";
}

static void set_conditions(const struct ready_subject *subject, struct recipe *recipe)
{
    const struct profile *profile = subject->profile;
    const struct filter *filter = subject->filter;
    struct clickhouse *database = clickhouse_of(profile->store);
    recipe_set(
        recipe, "db",
        intern_and_free(&database->texts, quote_identifier(database->client.address.database)));
    recipe_set(recipe, "all", layout_suffix(&database->layout));
    recipe_set(recipe, "is_committed", IS_CHOSEN);
    recipe_set(recipe, "is_of_kind", subject_condition(database, subject->kind));
    recipe_set(recipe, "passes_filter", context_condition(profile, filter));
    recipe_set(recipe, "is_chosen_pid",
               context_condition(profile, &(struct filter){.pids = filter->pids}));
    recipe_set(recipe, "is_chosen_stretch", span_condition(profile, filter));
    recipe_set(recipe, "is_chosen_loop", loop_condition(profile, filter));
    /* A duration has a piece in each phase, so this leaves one window to a recording. */
    recipe_set(recipe, "is_in_phase",
               filter->phase && !is_level_of_blocks(subject->kind)
                   ? sql_format(database, "phase = %s", sql_literal(database, filter->phase))
                   : "1");
}

static void set_flag(struct recipe *recipe, const char *name, bool holds)
{
    recipe_set(recipe, name, holds ? "1" : NULL);
}

void set_ready_terms(struct ready_subject *subject, struct recipe *recipe)
{
    const struct summary *summary = &subject->profile->summary;
    const struct filter *filter = subject->filter;
    bool has_wrapped = false, has_many_phases = false;
    if (is_level_of_blocks(subject->kind))
        subject->lives = must_alloc(summary->recordings.count, sizeof *subject->lives);
    for (size_t i = 0; i < summary->recordings.count; i++) {
        const struct recording *recording = &summary->recordings.items[i];
        uint32_t depth = commit_of(clickhouse_of(subject->profile->store), recording)->span_depth;
        recipe->nesting = MAX(recipe->nesting, depth ? depth - 1 : 0);
        has_wrapped |= recording->complete_from_ns > 0;
        has_many_phases |= recording->phases.count > MANY_PHASES;
        if (subject->lives)
            subject->lives[i] = find_life(subject, recording);
    }
    struct filter but_for_idle = *filter;
    but_for_idle.idle = IDLE_UNSAID;
    bool is_duration = subject->kind && subject->kind->shape == KIND_DURATION;
    set_flag(recipe, "limits_time", filter_limits_time(filter));
    set_flag(recipe, "cuts", filter_limits_time(filter) && is_duration);
    set_flag(recipe, "is_level", is_level_of_blocks(subject->kind));
    set_flag(recipe, "has_wrapped", has_wrapped && is_duration);
    set_flag(recipe, "has_many_phases", has_many_phases);
    set_flag(recipe, "has_stored_totals", filter_is_empty(&but_for_idle));
    set_conditions(subject, recipe);
    send_chosen_times(subject, 0, summary->recordings.count);
}
