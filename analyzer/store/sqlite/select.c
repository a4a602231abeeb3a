/* Sums by stack. The sums for each activity are stored; for any other filter, events are summed
 * here. */
#include "analyzer/profile/live.h"
#include "analyzer/store/reading.h"
#include "analyzer/store/sqlite/event_filter.h"
#include "common/memory.h"
#include "common/search.h"

struct selector {
    struct database *database;
    const struct profile *profile;
    struct selection *selections;
    size_t count;
    const char *kind_name; /* interned; of the events that are being read */
    struct event_filter filter;
    selected_visitor *visit; /* takes the events in place of the tallies; mostly NULL */
    void *argument;
};

/* A window of one selection. For a level, the moment is its start. */
struct part {
    struct window window;
    struct selection *selection;
    int64_t leaks_from_ns; /* for a level: what a process leaves that ends from then on is in use */
};

typedef REEL_ARRAY(struct part) part_list;

static void add(struct selector *selector, struct selection *selection, struct tally_key key,
                const struct amount *amount)
{
    const struct profile *profile = selector->profile;
    bool has_labels = selection->by_labels && key.label_set;
    if (sql_expect(&selector->database->sql,
                   key.stack <= profile->summary.stack_count &&
                       (!has_labels || key.label_set < profile->label_sets.count)))
        selection_add(profile, selection, key, amount);
}

#define OF_KIND " where kind_id = (select kind_id from kind where name = ?)"

static void add_stored_totals(struct selector *selector, const char *query)
{
    struct sql *sql = &selector->database->sql;
    const activity_list *activities = &selector->profile->activities;
    sqlite3_stmt *row = sql_query(sql, query, sql_text(selector->selections->kind->name));
    while (sql_next(sql, row)) {
        struct tally_key key = {(uint32_t)row_int(row, 0), (uint32_t)row_int(row, 1),
                                row_int(row, 2), (uint32_t)row_int(row, 7)};
        if (sql_expect(sql, key.activity < activities->count) &&
            filter_accepts_activity(&selector->selections->filter,
                                    &activities->items[key.activity]))
            add(selector, selector->selections, key,
                &(struct amount){row_int(row, 3), row_real(row, 4), row_int(row, 5),
                                 row_real(row, 6)});
    }
}

static void select_stored(struct selector *selector)
{
    const struct selection *selection = selector->selections;
    bool limits_activity =
        kind_has_states(selection->kind) && filter_limits_activity(&selection->filter);
    if (selection->by_labels || limits_activity)
        add_stored_totals(selector, "select stack_id, label_set_id, size, samples, count, value,"
                                    " squares, activity_id from subtotal" OF_KIND);
    if (selection->tally.rows.count == 0 && !limits_activity)
        add_stored_totals(selector, "select stack_id, 0, 0, samples, count, value, squares, 0"
                                    " from total" OF_KIND);
}

static bool is_wanted(const struct selector *selector, const struct event_scan *scan)
{
    return scan->context->kind == selector->kind_name &&
           event_filter_accepts(&selector->filter, scan);
}

static void add_event(struct selector *selector, const struct part *part,
                      const struct stored_context *context, const struct event_row *event)
{
    if (selector->visit) {
        selector->visit(selector->argument, context, event);
        return;
    }
    struct amount amount = event_amount(event);
    bool has_size = part->selection->kind->sampling == REEL_SAMPLING_HEAP;
    add(selector, part->selection,
        (struct tally_key){event->stack, context->label_set, has_size ? event->raw_value : 0,
                           context->activity},
        &amount);
}

static int by_start(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    return REEL_COMPARE(a->window.from_ns, b->window.from_ns);
}

/* The windows of all selections, by time. */
static part_list windows_in(const struct selector *selector, const struct recording *recording)
{
    part_list parts = {0};
    for (size_t i = 0; i < selector->count; i++) {
        window_list windows = filter_windows(&selector->selections[i].filter, recording);
        for (size_t j = 0; j < windows.count; j++)
            array_push(&parts, (struct part){windows.items[j], &selector->selections[i], 0});
        free(windows.items);
    }
    reel_array_sort(&parts, by_start);
    return parts;
}

static struct window hull_of(part_list parts)
{
    return (struct window){parts.items[0].window.from_ns,
                           parts.items[parts.count - 1].window.to_ns};
}

static void select_events(struct selector *selector, const struct recording *recording,
                          part_list parts)
{
    bool clips = selector->selections->kind->shape == KIND_DURATION && recording->is_log;
    int64_t first_ns = clips && recording->complete_from_ns ? recording->complete_from_ns : NO_TIME;
    struct event_scan scan = scan_near(selector->database, recording->id, hull_of(parts));
    while (scan_next(&scan)) {
        if (!is_wanted(selector, &scan) || scan.context->carried)
            continue;
        struct event_row event = scan_event(&scan);
        int64_t last_ns = clips ? saturating_add(event.time_ns, event.raw_value) : event.time_ns;
        size_t i = partition_point(k, parts.count, parts.items[k].window.to_ns <= event.time_ns);
        for (; i < parts.count && parts.items[i].window.from_ns <= last_ns; i++) {
            struct event_row piece = event;
            struct window window = parts.items[i].window;
            if (!clips ||
                wait_clip(&piece, (struct window){MAX(window.from_ns, first_ns), window.to_ns}))
                add_event(selector, &parts.items[i], scan.context, &piece);
        }
    }
}

/* When each selection takes its level, by time. */
static part_list moments_in(struct selector *selector, const struct recording *recording,
                            struct window all)
{
    part_list moments = {0};
    struct sweep sweep = {0};
    for (size_t i = 0; i < selector->count; i++) {
        struct selection *selection = &selector->selections[i];
        window_list windows = filter_windows(&selection->filter, recording);
        struct moment moment;
        if (!moment_of_level(selection->kind, recording, windows, &moment)) {
            if (!sweep.is_closed)
                sweep_blocks(selector->database, recording->id, selector->kind_name, all, &sweep);
            moment.time_ns = sweep_peak(&sweep, windows.items, windows.count).time_ns;
        }
        if (moment.time_ns != NO_TIME)
            array_push(&moments,
                       (struct part){{moment.time_ns, NO_TIME}, selection, moment.leaks_from_ns});
        free(windows.items);
    }
    sweep_deinit(&sweep);
    reel_array_sort(&moments, by_start);
    return moments;
}

static void select_live_blocks(struct selector *selector, const struct recording *recording,
                               part_list moments)
{
    const struct part *first = moments.items, *end = first + moments.count;
    struct event_scan scan = scan_unended(selector->database, recording->id, first->window.from_ns,
                                          end[-1].window.from_ns);
    while (scan_next(&scan)) {
        if (!is_wanted(selector, &scan))
            continue;
        struct event_row block = scan_event(&scan);
        int64_t end_ns = scan.context->process_end_ns, freed_ns = block_life(&block, FOREVER).to_ns;
        const struct part *at =
            first + partition_point(k, moments.count, first[k].window.from_ns < block.time_ns);
        for (; at < end && at->window.from_ns < freed_ns; at++)
            if (window_holds(block_life(&block, end_ns >= at->leaks_from_ns ? FOREVER : end_ns),
                             at->window.from_ns))
                add_event(selector, at, scan.context, &block);
    }
}

static void select_in(struct selector *selector, const struct recording *recording)
{
    const struct kind *kind = selector->selections->kind;
    bool is_computed = level_is_computed(kind, recording);
    const struct kind *source = is_computed ? profile_source_of(selector->profile, kind) : kind;
    selector->kind_name = intern_string(&selector->database->names, source->name);
    part_list parts = windows_in(selector, recording), moments = {0};
    if (parts.count && !is_computed)
        select_events(selector, recording, parts);
    else if (parts.count)
        moments = moments_in(selector, recording, hull_of(parts));
    if (moments.count)
        select_live_blocks(selector, recording, moments);
    free(moments.items);
    free(parts.items);
}

void database_select(const struct profile *profile, struct selection *selections, size_t count)
{
    struct database *database = database_of(profile->store);
    struct selector selector = {database, profile, selections, .count = count};
    if (count == 1 && !profile->summary.is_partial &&
        selection_takes_all_events(profile, selections)) {
        select_stored(&selector);
        return;
    }
    event_filter_init(&selector.filter, profile, &selections->filter);
    for (size_t i = 0; i < profile->summary.recordings.count; i++)
        select_in(&selector, &profile->summary.recordings.items[i]);
    event_filter_deinit(&selector.filter);
}

void visit_selected(const struct profile *profile, struct selection *selection,
                    const struct recording *recording, selected_visitor *visit, void *argument)
{
    struct selector selector = {database_of(profile->store), profile, selection, 1, .visit = visit,
                                .argument = argument};
    event_filter_init(&selector.filter, profile, &selection->filter);
    select_in(&selector, recording);
    event_filter_deinit(&selector.filter);
}

int64_t find_peak(const struct profile *profile, struct selection *selection,
                  const struct recording *recording)
{
    struct database *database = database_of(profile->store);
    const char *source =
        intern_string(&database->names, profile_source_of(profile, selection->kind)->name);
    struct selector selector = {database, profile, selection, 1, .kind_name = source};
    load_contexts(database);
    part_list parts = windows_in(&selector, recording), moments = {0};
    if (parts.count)
        moments = moments_in(&selector, recording, hull_of(parts));
    int64_t peak_ns = moments.count ? moments.items[0].window.from_ns : NO_TIME;
    free(moments.items);
    free(parts.items);
    return peak_ns;
}

static double sum_unnamed_of_chosen(const struct profile *profile, const struct kind *kind)
{
    struct sql *sql = &database_of(profile->store)->sql;
    struct selection selection = {.kind = kind};
    database_select(profile, &selection, 1);
    struct id_set unnamed = {0};
    sqlite3_stmt *row = sql_query(sql, "select stack_id, leaf from stacks where leaf is not null");
    while (sql_next(sql, row))
        if (function_lacks_name(row_text(row, 1)))
            id_set_add(&unnamed, row_int(row, 0));
    double sum = 0;
    for (size_t i = 0; i < selection.tally.rows.count; i++)
        if (id_set_has(&unnamed, selection.tally.rows.items[i].key.stack))
            sum += (double)selection.tally.rows.items[i].amount.value;
    id_set_deinit(&unnamed);
    tally_deinit(&selection.tally);
    return sum;
}

double database_sum_unnamed(const struct profile *profile, const struct kind *kind)
{
    struct sql *sql = &database_of(profile->store)->sql;
    double sum = 0;
    if (profile->summary.is_partial)
        return sum_unnamed_of_chosen(profile, kind);
    sqlite3_stmt *row = sql_query(sql,
                                  "select name, self from function_total cross join function"
                                  " using (function_id)" OF_KIND " and self > 0",
                                  sql_text(kind->name));
    while (sql_next(sql, row))
        sum += function_lacks_name(row_text(row, 0)) ? row_real(row, 1) : 0;
    return sum;
}

int64_t database_sum_cpu_clocks(const struct profile *profile)
{
    return sql_number(&database_of(profile->store)->sql,
                      "select total(used) from (select max(cpu_ns) - min(cpu_ns) as used"
                      " from process_stats group by process_id)");
}
