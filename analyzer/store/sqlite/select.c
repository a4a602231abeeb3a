/* Sums by stack. Without a filter the sums are stored; with one, events are read and summed here.
 */
#include "analyzer/profile/live.h"
#include "analyzer/store/sqlite/database.h"
#include "common/memory.h"

struct selector {
    struct sql *sql;
    const struct context_table *contexts;
    const struct profile *profile;
    const struct criteria *criteria;
    struct tally *tally;
    uint32_t kind, source; /* the names of the kind, and of that which a log computes it from */
    bool *accepted;        /* by the filter; indexed as the contexts are */
};

static void add(struct selector *selector, struct tally_key key, const struct amount *amount)
{
    const struct profile *profile = selector->profile;
    if (selector->criteria->breakdown == BY_STACK)
        key = (struct tally_key){.stack = key.stack};
    if (sql_expect(selector->sql,
                   key.stack <= profile->summary.stack_count &&
                       (!key.label_set || key.label_set < profile->label_sets.count)))
        tally_add(selector->tally, key, amount);
}

#define OF_KIND " where kind_id = (select kind_id from kind where name = ?)"

static void add_stored_totals(struct selector *selector, const char *query)
{
    sqlite3_stmt *row = sql_query(selector->sql, query, sql_text(selector->criteria->kind->name));
    while (sql_next(selector->sql, row)) {
        struct tally_key key = {(uint32_t)row_int(row, 0), (uint32_t)row_int(row, 1),
                                row_int(row, 2)};
        add(selector, key,
            &(struct amount){row_int(row, 3), row_real(row, 4), row_int(row, 5), row_real(row, 6)});
    }
}

static void select_everything(struct selector *selector)
{
    if (selector->criteria->breakdown == BY_STACK_AND_LABELS)
        add_stored_totals(selector, "select stack_id, label_set_id, size, samples, count, value,"
                                    " squares from subtotal" OF_KIND);
    if (selector->tally->rows.count == 0)
        add_stored_totals(selector, "select stack_id, 0, 0, samples, count, value, squares"
                                    " from total" OF_KIND);
}

static bool *filter_contexts(const struct profile *profile, const struct filter *filter)
{
    struct database *database = database_of(profile->store);
    struct context_table *contexts = &database->contexts;
    uint32_t thread = filter->thread ? context_table_name(contexts, filter->thread) : 0;
    bool *accepted = must_alloc(contexts->rows.count, sizeof *accepted);
    for (size_t i = 0; i < contexts->rows.count; i++) {
        const struct stored_context *context = &contexts->rows.items[i];
        accepted[i] = sql_expect(&database->sql, context->label_set < profile->label_sets.count) &&
                      (!filter->pid || (uint64_t)context->pid == filter->pid) &&
                      (!thread || context->thread == thread) &&
                      filter_accepts_labels(filter, &profile->label_sets.items[context->label_set]);
    }
    return accepted;
}

static bool is_wanted(const struct selector *selector, const struct stored_context *context,
                      uint32_t kind)
{
    return context->kind == kind && selector->accepted[context - selector->contexts->rows.items];
}

static void add_event(struct selector *selector, const struct stored_context *context,
                      const struct event_row *event)
{
    struct amount amount = event_amount(event);
    bool has_size = selector->criteria->kind->sampling == REEL_SAMPLING_HEAP;
    add(selector,
        (struct tally_key){event->stack, context->label_set, has_size ? event->raw_value : 0},
        &amount);
}

static void select_events(struct selector *selector, int64_t recording_id, struct window window)
{
    bool clips = selector->criteria->kind->shape == KIND_DURATION;
    struct event_scan scan = scan_near(selector->sql, selector->contexts, recording_id, window);
    while (scan_next(&scan)) {
        if (!is_wanted(selector, scan.context, selector->kind) || scan.context->carried)
            continue;
        struct event_row event = scan_event(&scan);
        if (clips && event.time_ns != NO_TIME ? wait_clip(&event, window)
                                              : window_holds(window, event.time_ns))
            add_event(selector, scan.context, &event);
    }
}

/* The peak is that of all blocks, whichever of them the filter accepts. */
static int64_t find_peak(struct selector *selector, const struct recording_windows *part)
{
    const struct window *windows = part->windows.items;
    for (size_t i = 0; i < part->windows.count; i++)
        if (window_holds(windows[i], part->recording->peak_ns))
            return part->recording->peak_ns;
    struct window all = {windows[0].from_ns, windows[part->windows.count - 1].to_ns};
    struct sweep sweep = {0};
    struct event_scan scan = scan_near(selector->sql, selector->contexts, part->recording->id, all);
    while (scan_next(&scan)) {
        if (scan.context->kind != selector->source)
            continue;
        struct event_row block = scan_event(&scan);
        struct window life = block_life(&block, scan.context->process_end_ns);
        if (MAX(life.from_ns, all.from_ns) >= MIN(life.to_ns, all.to_ns))
            continue;
        sweep_add(&sweep, life.from_ns, block.value);
        if (life.to_ns < all.to_ns)
            sweep_add(&sweep, life.to_ns, -block.value);
    }
    int64_t peak_ns = sweep_peak(&sweep, windows, part->windows.count);
    sweep_deinit(&sweep);
    return peak_ns;
}

static void select_live_blocks(struct selector *selector, const struct recording_windows *part)
{
    struct window last = part->windows.items[part->windows.count - 1];
    bool is_peak = selector->criteria->kind->shape == KIND_PEAK;
    int64_t time_ns = is_peak ? find_peak(selector, part) : last.to_ns - 1;
    if (time_ns == NO_TIME)
        return;
    struct event_scan scan =
        scan_unended(selector->sql, selector->contexts, part->recording->id, time_ns);
    while (scan_next(&scan)) {
        if (!is_wanted(selector, scan.context, selector->source))
            continue;
        /* What a process left as it ended within the window has leaked, and is still in use. */
        int64_t end_ns = scan.context->process_end_ns;
        bool has_leaked = !is_peak && end_ns >= last.from_ns;
        struct event_row block = scan_event(&scan);
        if (window_holds(block_life(&block, has_leaked ? FOREVER : end_ns), time_ns))
            add_event(selector, scan.context, &block);
    }
}

void database_select(const struct profile *profile, const struct criteria *criteria,
                     struct tally *tally)
{
    struct database *database = database_of(profile->store);
    struct selector selector = {&database->sql, &database->contexts, profile, criteria,
                                .tally = tally};
    if (filter_is_empty(criteria->filter)) {
        select_everything(&selector);
        return;
    }
    context_table_update(&database->contexts, &database->sql);
    selector.kind = context_table_name(&database->contexts, criteria->kind->name);
    selector.source = context_table_name(&database->contexts, kind_source(criteria->kind)->name);
    selector.accepted = filter_contexts(profile, criteria->filter);
    for (size_t i = 0; i < criteria->windows.count; i++) {
        const struct recording_windows *part = &criteria->windows.items[i];
        /* An import gives a level as it is. */
        if (part->recording->is_log && selector.source != selector.kind)
            select_live_blocks(&selector, part);
        else
            for (size_t j = 0; j < part->windows.count; j++)
                select_events(&selector, part->recording->id, part->windows.items[j]);
    }
    free(selector.accepted);
}
