/* Lists a selection's events, one recording at a time. The server sorts them. */
#include "analyzer/store/clickhouse/selected_events.h"

static void list_recording(const struct profile *profile, const struct selection *selection,
                           const struct recording *recording, event_visitor *visit, void *argument)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    struct selected_events events;
    if (!select_events(profile, selection, recording->is_log, recording, "pid, tid, thread",
                       &events))
        return;
    const char *start =
        events.is_cut ? sql_format(database, "greatest(time_ns, %s)", events.from_ns) : "time_ns";
    struct rows *row =
        rows_query(&database->client, "iiis" CUT_EVENT_TYPES,
                   "stack_id, pid, tid, thread, %s %s order by pid, tid, %s, batch_id, serial",
                   cut_event_columns(database, &events), events.source, start);
    bool managed_only = selection->filter.managed_only && profile->managed_ids;
    for (struct event_row event; rows_next(row);) {
        uint32_t stack = id_map_number(database, &database->stacks, rows_int(row, 0));
        if (read_cut_event(row, 4, events.is_cut, &event))
            visit(argument,
                  &(struct listed_event){recording, rows_int(row, 1), rows_int(row, 2),
                                         recording->is_log ? keep_text(database, row, 3) : NULL,
                                         managed_only ? profile->managed_ids[stack] : stack,
                                         event.time_ns, event.value});
    }
}

void clickhouse_list_events(const struct profile *profile, struct selection *selection,
                            event_visitor *visit, void *argument)
{
    for (size_t i = 0; i < profile->summary.recordings.count; i++)
        list_recording(profile, selection, &profile->summary.recordings.items[i], visit, argument);
}
