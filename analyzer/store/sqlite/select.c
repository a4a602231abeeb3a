/* Sums by stack. Without a filter the sums are stored; with one, events are summed here. */
#include "analyzer/profile/live.h"
#include "analyzer/store/sqlite/events.h"
#include "common/memory.h"

struct selector {
    struct database *database;
    const struct profile *profile;
    struct selection *selection;
    const char *kind_name; /* interned; of the events that are being read */
    bool *accepted;        /* by the filter; indexed as the contexts are */
};

static void add(struct selector *selector, struct tally_key key, const struct amount *amount)
{
    const struct profile *profile = selector->profile;
    if (!selector->selection->by_labels)
        key = (struct tally_key){.stack = key.stack};
    if (sql_expect(&selector->database->sql,
                   key.stack <= profile->summary.stack_count &&
                       (!key.label_set || key.label_set < profile->label_sets.count)))
        tally_add(&selector->selection->tally, key, amount);
}

#define OF_KIND " where kind_id = (select kind_id from kind where name = ?)"

static void add_stored_totals(struct selector *selector, const char *query)
{
    struct sql *sql = &selector->database->sql;
    sqlite3_stmt *row = sql_query(sql, query, sql_text(selector->selection->kind->name));
    while (sql_next(sql, row)) {
        struct tally_key key = {(uint32_t)row_int(row, 0), (uint32_t)row_int(row, 1),
                                row_int(row, 2)};
        add(selector, key,
            &(struct amount){row_int(row, 3), row_real(row, 4), row_int(row, 5), row_real(row, 6)});
    }
}

static void select_everything(struct selector *selector)
{
    if (selector->selection->by_labels)
        add_stored_totals(selector, "select stack_id, label_set_id, size, samples, count, value,"
                                    " squares from subtotal" OF_KIND);
    if (selector->selection->tally.rows.count == 0)
        add_stored_totals(selector, "select stack_id, 0, 0, samples, count, value, squares"
                                    " from total" OF_KIND);
}

static bool *filter_contexts(const struct profile *profile, const struct filter *filter)
{
    struct database *database = database_of(profile->store);
    const char *thread = filter->thread ? intern_string(&database->names, filter->thread) : NULL;
    bool *accepted = must_alloc(database->contexts.count, sizeof *accepted);
    for (size_t i = 0; i < database->contexts.count; i++) {
        const struct stored_context *context = &database->contexts.items[i];
        accepted[i] = sql_expect(&database->sql, context->label_set < profile->label_sets.count) &&
                      (!filter->pid || (uint64_t)context->pid == filter->pid) &&
                      (!thread || context->thread == thread) &&
                      filter_accepts_labels(filter, &profile->label_sets.items[context->label_set]);
    }
    return accepted;
}

static bool is_wanted(const struct selector *selector, const struct stored_context *context)
{
    return context->kind == selector->kind_name &&
           selector->accepted[context - selector->database->contexts.items];
}

static void add_event(struct selector *selector, const struct stored_context *context,
                      const struct event_row *event)
{
    struct amount amount = event_amount(event);
    bool has_size = selector->selection->kind->sampling == REEL_SAMPLING_HEAP;
    add(selector,
        (struct tally_key){event->stack, context->label_set, has_size ? event->raw_value : 0},
        &amount);
}

static void select_events(struct selector *selector, int64_t recording_id, struct window window)
{
    bool clips = selector->selection->kind->shape == KIND_DURATION;
    struct event_scan scan = scan_near(selector->database, recording_id, window);
    while (scan_next(&scan)) {
        if (!is_wanted(selector, scan.context) || scan.context->carried)
            continue;
        struct event_row event = scan_event(&scan);
        if (clips && event.time_ns != NO_TIME ? wait_clip(&event, window)
                                              : window_holds(window, event.time_ns))
            add_event(selector, scan.context, &event);
    }
}

/* The peak is that of all blocks, whichever of them the filter accepts. */
static int64_t find_peak(struct selector *selector, const struct recording *recording,
                         window_list windows)
{
    for (size_t i = 0; i < windows.count; i++)
        if (window_holds(windows.items[i], recording->peak_ns))
            return recording->peak_ns;
    struct window all = {windows.items[0].from_ns, windows.items[windows.count - 1].to_ns};
    struct sweep sweep = {0};
    struct event_scan scan = scan_near(selector->database, recording->id, all);
    while (scan_next(&scan)) {
        if (scan.context->kind != selector->kind_name)
            continue;
        struct event_row block = scan_event(&scan);
        struct window life = block_life(&block, scan.context->process_end_ns);
        if (MAX(life.from_ns, all.from_ns) >= MIN(life.to_ns, all.to_ns))
            continue;
        sweep_add(&sweep, life.from_ns, block.value);
        if (life.to_ns < all.to_ns)
            sweep_add(&sweep, life.to_ns, -block.value);
    }
    int64_t peak_ns = sweep_peak(&sweep, windows.items, windows.count);
    sweep_deinit(&sweep);
    return peak_ns;
}

static void select_live_blocks(struct selector *selector, const struct recording *recording,
                               window_list windows)
{
    struct window last = windows.items[windows.count - 1];
    bool is_peak = selector->selection->kind->shape == KIND_PEAK;
    int64_t time_ns = is_peak ? find_peak(selector, recording, windows) : last.to_ns - 1;
    if (time_ns == NO_TIME)
        return;
    struct event_scan scan = scan_unended(selector->database, recording->id, time_ns);
    while (scan_next(&scan)) {
        if (!is_wanted(selector, scan.context))
            continue;
        /* What a process left as it ended within the window has leaked, and is still in use. */
        int64_t end_ns = scan.context->process_end_ns;
        bool has_leaked = !is_peak && end_ns >= last.from_ns;
        struct event_row block = scan_event(&scan);
        if (window_holds(block_life(&block, has_leaked ? FOREVER : end_ns), time_ns))
            add_event(selector, scan.context, &block);
    }
}

void database_select(const struct profile *profile, struct selection *selection)
{
    struct database *database = database_of(profile->store);
    struct selector selector = {database, profile, .selection = selection};
    if (filter_is_empty(&selection->filter)) {
        select_everything(&selector);
        return;
    }
    load_contexts(database);
    selector.accepted = filter_contexts(profile, &selection->filter);
    for (size_t i = 0; i < profile->summary.recordings.count; i++) {
        const struct recording *recording = &profile->summary.recordings.items[i];
        window_list windows = filter_windows(&selection->filter, recording);
        /* A log's level is computed from other events. An import gives it as it is. */
        const struct kind *source =
            recording->is_log ? kind_source(selection->kind) : selection->kind;
        selector.kind_name = intern_string(&database->names, source->name);
        if (source == selection->kind)
            for (size_t j = 0; j < windows.count; j++)
                select_events(&selector, recording->id, windows.items[j]);
        else if (windows.count > 0)
            select_live_blocks(&selector, recording, windows);
        free(windows.items);
    }
    free(selector.accepted);
}
