#include "analyzer/store/sqlite/event_filter.h"

#include "analyzer/profile/recordings.h"
#include "analyzer/profile/thread_choice.h"
#include "common/memory.h"

/* One set for each label that is wanted. From malloc. */
static struct id_set *find_label_sets(struct sql *sql, const struct strings *labels)
{
    struct id_set *sets = must_alloc(labels->count, sizeof *sets);
    for (size_t i = 0; i < labels->count; i++) {
        sqlite3_stmt *row =
            sql_query(sql, "select label_set_id from label where key || '=' || value = ?",
                      sql_text(labels->items[i]));
        while (sql_next(sql, row))
            id_set_add(&sets[i], row_int(row, 0));
    }
    return sets;
}

static struct id_set find_pids(const struct filter *filter)
{
    struct id_set pids = {0};
    for (size_t i = 0; i < filter->pids.count; i++)
        id_set_add(&pids, filter->pids.items[i]);
    return pids;
}

void event_filter_init(struct event_filter *events, const struct profile *profile,
                       const struct filter *filter)
{
    static const struct filter everything;
    filter = filter ?: &everything;
    struct database *database = database_of(profile->store);
    load_contexts(database);
    *events =
        (struct event_filter){must_alloc(database->contexts.count, sizeof *events->contexts),
                              filter->span ? &choose_spans(profile, filter)->stretches : NULL};
    struct id_set pids = find_pids(filter);
    struct thread_choice threads;
    thread_choice_init(&threads, profile, filter);
    struct id_set *label_sets = find_label_sets(&database->sql, &filter->labels);
    for (size_t i = 0; i < database->contexts.count; i++) {
        const struct stored_context *context = &database->contexts.items[i];
        bool is_accepted =
            sql_expect(&database->sql, context->activity < profile->activities.count) &&
            profile_recording(profile, context->recording_id) &&
            (!filter->pids.count || id_set_has(&pids, context->pid)) &&
            thread_choice_accepts(&threads, context->thread) &&
            filter_accepts_activity(filter, &profile->activities.items[context->activity]);
        for (size_t label = 0; label < filter->labels.count; label++)
            is_accepted &= id_set_has(&label_sets[label], context->label_set);
        events->contexts[i] = is_accepted;
    }
    for (size_t label = 0; label < filter->labels.count; label++)
        id_set_deinit(&label_sets[label]);
    free(label_sets);
    thread_choice_deinit(&threads);
    id_set_deinit(&pids);
}

void event_filter_deinit(struct event_filter *events)
{
    free(events->contexts);
}

void create_window_table(struct sql *sql, const struct summary *summary,
                         const struct filter *filter)
{
    sql_script(sql, "drop table if exists temp.chosen_window;"
                    "create temp table chosen_window (recording_id integer, from_ns integer,"
                    " to_ns integer not null, primary key (recording_id, from_ns)) without rowid");
    for (size_t i = 0; i < summary->recordings.count; i++) {
        const struct recording *recording = &summary->recordings.items[i];
        window_list windows = filter_windows(filter, recording);
        for (size_t j = 0; j < windows.count; j++)
            sql_run(sql, "insert into chosen_window values (?, ?, ?)", sql_int(recording->id),
                    sql_int(windows.items[j].from_ns), sql_int(windows.items[j].to_ns));
        free(windows.items);
    }
}

static void create_loop_table(struct sql *sql, const struct profile *profile,
                              const struct filter *filter)
{
    sql_script(sql, "drop table if exists temp.chosen_loop;"
                    "create temp table chosen_loop (thread text primary key)");
    if (!filter->threads.count)
        return;
    struct thread_choice threads;
    thread_choice_init(&threads, profile, filter);
    sqlite3_stmt *row = sql_query(sql, "select distinct thread from loop_stalls");
    while (sql_next(sql, row))
        if (thread_choice_accepts(&threads, row_text(row, 0)))
            sql_run(sql, "insert into chosen_loop values (?)", sql_text(row_text(row, 0)));
    thread_choice_deinit(&threads);
}

const char *event_filter_sql(const struct profile *profile, const struct filter *filter)
{
    static const struct chosen_spans no_spans;
    struct database *database = database_of(profile->store);
    struct sql *sql = &database->sql;
    sql_script(sql, "pragma temp_store = memory");
    struct event_filter events;
    event_filter_init(&events, profile, filter);
    struct id_set contexts = {0};
    for (size_t i = 0; i < database->contexts.count; i++)
        if (events.contexts[i])
            id_set_add(&contexts, (int64_t)i + 1);
    create_id_table(sql, "chosen_context", "context_id", &contexts);
    id_set_deinit(&contexts);
    event_filter_deinit(&events);
    const struct chosen_spans *chosen = filter->span ? choose_spans(profile, filter) : &no_spans;
    create_id_table(sql, "chosen_stretch", "stretch_id", &chosen->stretches);
    create_id_table(sql, "chosen_span", "span_id", &chosen->spans);
    struct id_set pids = find_pids(filter);
    create_id_table(sql, "chosen_pid", "pid", &pids);
    id_set_deinit(&pids);
    create_loop_table(sql, profile, filter);
    create_window_table(sql, &profile->summary, filter);
    return filter->span ? "(+e.stretch_id in chosen_stretch and +e.context_id in chosen_context)"
                        : "(+e.context_id in chosen_context)";
}
