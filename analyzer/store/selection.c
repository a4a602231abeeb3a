#include "analyzer/store/selection.h"

#include <sys/param.h>

#include "analyzer/store/kinds.h"
#include "analyzer/store/sweep.h"
#include "common/memory.h"

struct selection {
    struct sql sql;
    const struct profile *profile;
    const char *kind;
    bool is_heap, is_wait;
    const struct filter *filter;
    enum breakdown breakdown;
    struct tally *tally;

    /* By context id. */
    REEL_ARRAY(bool) own_events; /* of this kind, and accepted by the filter */
    REEL_ARRAY(bool) own_blocks; /* a log's allocations that the filter accepts */
    REEL_ARRAY(bool) all_blocks; /* all of a log's allocations */
    REEL_ARRAY(uint32_t) label_sets;
    REEL_ARRAY(int64_t) process_ends;

    struct window window;
    int64_t alive_until_ns; /* the blocks of processes that ended before this are left out */
    struct sweep sweep;
};

static void add(struct selection *selection, struct tally_key key, const struct amount *amount)
{
    const struct profile *profile = selection->profile;
    if (selection->breakdown == BY_STACK)
        key = (struct tally_key){.stack = key.stack};
    if (sql_expect(&selection->sql,
                   key.stack < profile->stacks.count && key.label_set < profile->label_sets.count))
        tally_add(selection->tally, key, amount);
}

/* Returns whether there were any rows. */
static bool add_stored_totals(struct selection *selection, sqlite3_stmt *row)
{
    while (sql_next(&selection->sql, row)) {
        struct tally_key key = {(uint32_t)row_int(row, 0), (uint32_t)row_int(row, 1),
                                row_int(row, 2)};
        add(selection, key,
            &(struct amount){row_int(row, 3), row_real(row, 4), row_int(row, 5), row_real(row, 6)});
    }
    return selection->tally->rows.count > 0;
}

static void select_everything(struct selection *selection, uint32_t kind_id)
{
    static const char *const queries[] = {
        "select stack_id, label_set_id, size, samples, count, value, squares from subtotal"
        " where kind_id = ?",
        "select stack_id, 0, 0, samples, count, value, squares from total where kind_id = ?"};
    struct sql *sql = &selection->sql;
    if (selection->breakdown == BY_STACK ||
        !add_stored_totals(selection, sql_query(sql, queries[0], sql_int(kind_id))))
        add_stored_totals(selection, sql_query(sql, queries[1], sql_int(kind_id)));
}

static void load_contexts(struct selection *selection)
{
    const struct filter *filter = selection->filter;
    const struct profile *profile = selection->profile;
    struct sql *sql = &selection->sql;
    sqlite3_stmt *row =
        sql_query(sql,
                  "select 0, 0, 0, 0, 0, 0 union all"
                  " select context_id, label_set_id, p.end_ns, kind = ?1 and not carried,"
                  " kind = 'alloc' and process_id is not null,"
                  " (?2 = 0 or c.pid = ?2) and (?3 is null or thread = ?3)"
                  " from context c left join process p using (process_id)",
                  sql_text(selection->kind), sql_int(filter->pid), sql_text(filter->thread));
    while (sql_next(sql, row)) {
        uint32_t label_set = (uint32_t)row_int(row, 1);
        if (!sql_expect(sql, row_int(row, 0) == (int64_t)selection->label_sets.count &&
                                 label_set < profile->label_sets.count))
            continue;
        bool accepted =
            row_int(row, 5) && filter_accepts_labels(filter, &profile->label_sets.items[label_set]);
        array_push(&selection->label_sets, label_set);
        array_push(&selection->process_ends, row_int_or(row, 2, FOREVER));
        array_push(&selection->own_events, accepted && row_int(row, 3));
        array_push(&selection->own_blocks, accepted && row_int(row, 4));
        array_push(&selection->all_blocks, row_int(row, 4) != 0);
    }
}

static struct event_scan scan_of(struct selection *selection, const bool *wanted,
                                 void (*visit)(void *, struct event_row *))
{
    return (struct event_scan){wanted, selection->label_sets.count, visit, selection};
}

static void add_event(struct selection *selection, const struct event_row *event)
{
    struct amount amount = event_amount(event);
    add(selection,
        (struct tally_key){event->stack, selection->label_sets.items[event->context],
                           selection->is_heap ? event->raw_value : 0},
        &amount);
}

static void add_if_inside(void *argument, struct event_row *event)
{
    struct selection *selection = argument;
    struct window window = selection->window;
    if (selection->is_wait && event->time_ns != NO_TIME
            ? wait_clip(event, window)
            : event->time_ns >= window.from_ns && event->time_ns < window.to_ns)
        add_event(selection, event);
}

static void add_live_block(void *argument, struct event_row *block)
{
    struct selection *selection = argument;
    if (selection->process_ends.items[block->context] >= selection->alive_until_ns)
        add_event(selection, block);
}

static void add_to_sweep(void *argument, struct event_row *block)
{
    struct selection *selection = argument;
    int64_t gone_ns = MIN(block->end_ns == NO_TIME ? FOREVER : block->end_ns,
                          selection->process_ends.items[block->context]);
    if (gone_ns > MAX(block->time_ns, selection->window.from_ns) &&
        block->time_ns < selection->window.to_ns) {
        sweep_add(&selection->sweep, block->time_ns, block->value);
        if (gone_ns < selection->window.to_ns)
            sweep_add(&selection->sweep, gone_ns, -block->value);
    }
}

static int64_t find_peak(struct selection *selection, const struct recording_windows *recording)
{
    const struct window *windows = recording->windows;
    for (size_t i = 0; i < recording->window_count; i++)
        if (recording->peak_ns >= windows[i].from_ns && recording->peak_ns < windows[i].to_ns)
            return recording->peak_ns;
    selection->window =
        (struct window){windows[0].from_ns, windows[recording->window_count - 1].to_ns};
    struct event_scan scan = scan_of(selection, selection->all_blocks.items, add_to_sweep);
    events_near(&selection->sql, recording->recording_id, selection->window, &scan);
    int64_t peak_ns = sweep_peak(&selection->sweep, windows, recording->window_count);
    sweep_deinit(&selection->sweep);
    return peak_ns;
}

static void select_live_blocks(struct selection *selection,
                               const struct recording_windows *recording)
{
    struct window last = recording->windows[recording->window_count - 1];
    bool is_peak = strcmp(selection->kind, "peak") == 0;
    int64_t time_ns = is_peak ? find_peak(selection, recording) : last.to_ns - 1;
    selection->alive_until_ns = is_peak ? time_ns + 1 : last.from_ns;
    struct event_scan scan = scan_of(selection, selection->own_blocks.items, add_live_block);
    if (time_ns != NO_TIME)
        events_live_at(&selection->sql, recording->recording_id, time_ns, &scan);
}

static void select_in_recording(void *argument, const struct recording_windows *recording)
{
    struct selection *selection = argument;
    if (recording->has_times && selection->is_heap && strcmp(selection->kind, "alloc") != 0) {
        select_live_blocks(selection, recording);
        return;
    }
    struct event_scan scan = scan_of(selection, selection->own_events.items, add_if_inside);
    for (size_t i = 0; i < recording->window_count; i++) {
        selection->window = recording->windows[i];
        events_near(&selection->sql, recording->recording_id, selection->window, &scan);
    }
}

bool profile_select(const struct profile *profile, const struct profile_kind *kind,
                    const struct filter *filter, enum breakdown breakdown, struct tally *tally,
                    struct reel_error *error)
{
    struct selection selection = {
        .sql = {.database = profile->database, .name = profile->path},
        .profile = profile,
        .kind = kind->name,
        .is_heap = kind_is_heap(kind->name),
        .is_wait = kind_is_wait(kind->name),
        .filter = filter,
        .breakdown = breakdown,
        .tally = tally,
    };
    if (filter_is_empty(filter)) {
        select_everything(&selection, kind->id);
    } else {
        filter_check(filter, &selection.sql);
        load_contexts(&selection);
        filter_windows(filter, &selection.sql, select_in_recording, &selection);
    }
    free(selection.own_events.items);
    free(selection.own_blocks.items);
    free(selection.all_blocks.items);
    free(selection.label_sets.items);
    free(selection.process_ends.items);
    return sql_end(&selection.sql, error);
}

static void extend(void *argument, const struct recording_windows *recording)
{
    struct extent *extent = argument;
    for (size_t i = 0; i < recording->window_count; i++) {
        int64_t from = MAX(recording->windows[i].from_ns, 0);
        int64_t to = MIN(recording->windows[i].to_ns, recording->duration_ns);
        extent->first_ns = MIN(extent->first_ns, from);
        extent->last_ns = MAX(extent->last_ns, to);
        int64_t covered_from = MAX(from, recording->complete_from_ns);
        if (covered_from < to)
            extent->duration_ns = saturating_add(extent->duration_ns, to - covered_from);
        int64_t start = saturating_add(recording->start_unix_ns, from);
        if (recording->start_unix_ns && (!extent->start_unix_ns || start < extent->start_unix_ns))
            extent->start_unix_ns = start;
    }
}

bool profile_extent(const struct profile *profile, const struct filter *filter,
                    struct extent *extent, struct reel_error *error)
{
    struct sql sql = {.database = profile->database, .name = profile->path};
    *extent = (struct extent){.first_ns = FOREVER};
    filter_check(filter, &sql);
    filter_windows(filter, &sql, extend, extent);
    extent->first_ns = MIN(extent->first_ns, extent->last_ns);
    return sql_end(&sql, error);
}
