/* Sums by stack. The server adds up the stored totals, or else the events. */

#include <math.h>

#include "analyzer/store/clickhouse/selected_events.h"
#include "analyzer/store/reading.h"

#define KEY_TYPES "iiii"
#define AMOUNT_TYPES "if" VALUE_TYPES "f"
#define NO_DETAILS "toUInt64(0) as no_labels, toInt64(0) as no_size, toUInt64(0) as no_activity"

enum {
    AFTER_KEY = sizeof KEY_TYPES - 1
};

static struct tally_key read_key(struct clickhouse *database, const struct rows *row)
{
    return (struct tally_key){id_map_number(database, &database->stacks, rows_int(row, 0)),
                              id_map_number(database, &database->label_sets, rows_int(row, 1)),
                              rows_int(row, 2),
                              id_map_number(database, &database->activities, rows_int(row, 3))};
}

static void add_sums(const struct profile *profile, struct selection *selection, struct rows *row)
{
    while (rows_next(row)) {
        struct amount amount = {rows_int(row, AFTER_KEY), rows_real(row, AFTER_KEY + 1),
                                rows_value(row, AFTER_KEY + 2), rows_real(row, AFTER_KEY + 4)};
        selection_add(profile, selection, read_key(clickhouse_of(profile->store), row), &amount);
    }
}

/* Each column that the server need not read saves it about a fifth of its time. */
static const char *amount_columns(const struct profile *profile, const struct selection *selection,
                                  const char *squares)
{
    const struct kind *kind = selection->kind;
    bool may_overflow = kind->sampling == REEL_SAMPLING_NONE || kind_is_level(kind);
    for (size_t i = 0; i < profile->summary.kinds.count; i++)
        may_overflow |= fabs(profile->summary.kinds.items[i].value) >= 0x1p62;
    const char *values = may_overflow ? SUM_OF_VALUES : "sum(value), toFloat64(sum(value))";
    struct clickhouse *database = clickhouse_of(profile->store);
    if (selection->is_brief)
        return sql_format(database,
                          "sum(samples), toFloat64(0) as no_count, %s, toFloat64(0) as no_squares",
                          values);
    return sql_format(database, "sum(samples), sum(count), %s, sum(%s)", values, squares);
}

/* A kind has at most two names: one where it had to yield its own, and that one elsewhere. */
static void add_stored_totals(const struct profile *profile, struct selection *selection,
                              const char *name)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    row_buffer *batches = client_table(&database->client, "summed_batch", "batch_id UInt64");
    for (size_t i = 0; i < profile->summary.recordings.count; i++) {
        const struct recording *recording = &profile->summary.recordings.items[i];
        const char *stored = stored_kind_name(database, recording, selection->kind);
        if (stored && strcmp(stored, name) == 0)
            put_batches(batches, commit_of(database, recording));
    }
    if (batches->count)
        add_sums(profile, selection,
                 rows_query(
                     &database->client, KEY_TYPES AMOUNT_TYPES,
                     "stack_id, " NO_DETAILS ", %s from %s where batch_id in (select batch_id from"
                     " summed_batch) and kind = %s and %s group by stack_id order by stack_id",
                     amount_columns(profile, selection, "squares"), all_shards(database, "total"),
                     sql_literal(database, name), context_condition(profile, &selection->filter)));
}

/* The exact part of a duration takes more than 64 bits to compute. Few reach over the ends of a
 * window, one for each thread, so those are cut here. */
static void add_cut_events(const struct profile *profile, struct selection *selection,
                           const char *key, const struct selected_events *events)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    struct rows *row = rows_query(
        &database->client, KEY_TYPES CUT_EVENT_TYPES, "%s, %s %s and %s order by stack_id, time_ns",
        key, cut_event_columns(database, events), events->source, events->is_cut);
    for (struct event_row event; rows_next(row);) {
        if (!read_cut_event(row, AFTER_KEY, true, &event))
            continue;
        struct amount amount = event_amount(&event);
        selection_add(profile, selection, read_key(database, row), &amount);
    }
}

static void add_events(const struct profile *profile, struct selection *selection, bool of_logs)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    const char *columns = NULL, *key = "stack_id, " NO_DETAILS, *groups = "stack_id";
    if (selection->by_labels) {
        bool has_size = selection->kind->sampling == REEL_SAMPLING_HEAP;
        columns = "label_set_id, " ACTIVITY_KEY " as activity";
        key = has_size ? "stack_id, label_set_id, raw_value, activity"
                       : "stack_id, label_set_id, toInt64(0) as no_size, activity";
        groups = has_size ? key : "stack_id, label_set_id, activity";
    }
    struct selected_events events;
    if (!select_events(profile, selection, of_logs, NULL, columns, &events))
        return;
    const char *amounts =
        amount_columns(profile, selection, "toFloat64(value) * value / greatest(samples, 1)");
    add_sums(profile, selection,
             rows_query(&database->client, KEY_TYPES AMOUNT_TYPES,
                        "%s, %s %s and not %s group by %s order by %s", key, amounts, events.source,
                        events.is_cut ?: "0", groups, groups));
    if (events.is_cut)
        add_cut_events(profile, selection, key, &events);
}

void clickhouse_select(const struct profile *profile, struct selection *selections, size_t count)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    need_stacks(profile);
    for (struct selection *selection = selections; selection < selections + count; selection++) {
        const struct kind *kind = selection->kind;
        if (selection->by_labels || selection->filter.state ||
            !selection_takes_all_events(profile, selection)) {
            add_events(profile, selection, true);
            add_events(profile, selection, false);
        } else if (kind_yields(kind)) {
            const char *name = builtin_of(kind)->kind.name;
            add_stored_totals(profile, selection, name);
            add_stored_totals(profile, selection,
                              sql_format(database, RENAMED_KIND_PREFIX "%s", name));
        } else {
            add_stored_totals(profile, selection, kind->name);
        }
    }
}

double clickhouse_sum_unnamed(const struct profile *profile, const struct kind *kind)
{
    const struct clickhouse *database = clickhouse_of(profile->store);
    struct selection selection = {.kind = kind};
    clickhouse_select(profile, &selection, 1);
    double sum = 0;
    for (size_t i = 0; i < selection.tally.rows.count; i++) {
        const struct tally_row *row = &selection.tally.rows.items[i];
        if (database->stack_traits.items[row->key.stack].leaf_lacks_name)
            sum += (double)row->amount.value;
    }
    tally_deinit(&selection.tally);
    return sum;
}

static int largest_first(const void *left, const void *right)
{
    const struct ending_share *a = left, *b = right;
    return REEL_COMPARE(b->percent, a->percent)
               ?: strcmp(ending_names[a->ending], ending_names[b->ending]);
}

void sum_endings(struct profile *profile)
{
    const struct clickhouse *database = clickhouse_of(profile->store);
    struct selection selection = {.kind = profile_builtin(profile, BUILTIN_CPU)};
    if (!selection.kind)
        return;
    clickhouse_select(profile, &selection, 1);
    double values[REEL_COUNT_OF(ending_names)] = {0}, whole = 0;
    bool occurs[REEL_COUNT_OF(ending_names)] = {0};
    for (size_t i = 0; i < selection.tally.rows.count; i++) {
        const struct tally_row *row = &selection.tally.rows.items[i];
        enum reel_ending ending = database->stack_traits.items[row->key.stack].ending;
        occurs[ending] = true;
        values[ending] += (double)row->amount.value;
        whole += (double)row->amount.value;
    }
    for (enum reel_ending ending = 0; ending < REEL_COUNT_OF(values); ending++)
        if (occurs[ending])
            array_push(
                &profile->summary.endings,
                (struct ending_share){ending, whole != 0 ? 100 * values[ending] / whole : 0});
    reel_array_sort(&profile->summary.endings, largest_first);
    tally_deinit(&selection.tally);
}
