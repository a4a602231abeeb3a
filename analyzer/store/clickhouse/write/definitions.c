/* The values of each row are in the order of its table in schema/tables.sql. */
#include "analyzer/store/clickhouse/write/definitions.h"

enum context_column {
    CONTEXT_ID,
    CONTEXT_KIND = 2,
    CONTEXT_SAMPLING,
    CONTEXT_PROCESS,
    CONTEXT_PID,
    CONTEXT_TID,
    CONTEXT_THREAD,
    CONTEXT_PHASE,
    CONTEXT_LABEL_SET,
    CONTEXT_CARRIED,
    CONTEXT_OPEN,
    CONTEXT_STATE = 13,
    CONTEXT_REASON,
    CONTEXT_IDLE,
};

static void put_labels(row_buffer *row, struct definitions *definitions, int64_t label_set)
{
    struct label_range range = array_item(&definitions->label_sets, label_set);
    size_t id_at = row->count;
    row_put_fixed(row, 0, 8);
    size_t start = row->count;
    row_put_count(row, range.count);
    for (size_t i = 0; i < range.count; i++)
        row_put_text(row, definitions->labels.items[range.first + i].key);
    row_put_count(row, range.count);
    for (size_t i = 0; i < range.count; i++)
        row_put_text(row, definitions->labels.items[range.first + i].value);
    uint64_t id = range.count ? content_id(row->items + start, row->count - start) : 0;
    memcpy(row->items + id_at, &id, sizeof id);
}

static void add_context(struct definitions *definitions, const struct sql_value *values,
                        uint64_t id_base)
{
    size_t process = (size_t)values[CONTEXT_PROCESS].integer;
    row_buffer row = {0};
    row_put_text(&row, value_text(values[CONTEXT_KIND]));
    row_put_text(&row, value_text(values[CONTEXT_SAMPLING]));
    row_put_fixed(&row, process ? id_base + process : 0, 8);
    row_put_fixed(&row, (uint64_t)values[CONTEXT_PID].integer, 8);
    row_put_fixed(&row, (uint64_t)values[CONTEXT_TID].integer, 8);
    row_put_text(&row, value_text(values[CONTEXT_THREAD]));
    row_put_text(&row, value_text(values[CONTEXT_PHASE]));
    put_labels(&row, definitions, values[CONTEXT_LABEL_SET].integer);
    row_put_fixed(&row, (uint64_t)values[CONTEXT_CARRIED].integer, 1);
    row_put_fixed(&row, (uint64_t)values[CONTEXT_OPEN].integer, 1);
    row_put_text(&row, value_text(values[CONTEXT_STATE]));
    row_put_text(&row, value_text(values[CONTEXT_REASON]));
    row_put_fixed(&row, (uint64_t)values[CONTEXT_IDLE].integer, 1);
    bool is_known = process && process < definitions->process_ends.count;
    array_item(&definitions->contexts, values[CONTEXT_ID].integer) = (struct defined_context){
        {row.items, row.count},
        .process_end_ns = is_known ? definitions->process_ends.items[process] : FOREVER};
}

static const char *keep(struct interner *texts, struct sql_value value)
{
    return intern_string(texts, value_text(value));
}

bool definitions_add(struct definitions *definitions, enum row_type type,
                     const struct sql_value *values, uint64_t id_base, struct interner *texts)
{
    struct interner *own = &definitions->texts;
    int64_t id = values[0].integer;
    switch (type) {
    case ROW_KIND:
        array_item(&definitions->kinds, id) =
            (struct committed_kind){keep(texts, values[1]), keep(texts, values[2]),
                                    keep(texts, values[3]), .shape = keep(texts, values[4])};
        return true;
    case ROW_LABEL: { /* those of a set come together */
        struct label_range *range = &array_item(&definitions->label_sets, id);
        if (range->count++ == 0)
            range->first = definitions->labels.count;
        array_push(&definitions->labels,
                   (struct reel_label){keep(own, values[1]), keep(own, values[2])});
        return true;
    }
    case ROW_CONTEXT:
        add_context(definitions, values, id_base);
        return true;
    case ROW_ACTIVITY:
        array_item(&definitions->idle_activities, id) = values[3].integer;
        return true;
    case ROW_SPAN_NAME:
        array_item(&definitions->span_names, id) = (struct defined_name){
            keep(own, values[3]), values[2].integer, .process_serial = (uint64_t)values[4].integer};
        return true;
    case ROW_LOOP:
        array_item(&definitions->loops, id) = (struct defined_name){
            keep(own, values[4]), values[2].integer, .tid = values[3].integer};
        return true;
    case ROW_PROCESS: /* it is also stored */
        array_item(&definitions->process_ends, id) = value_or(values[6], FOREVER);
        return false;
    default:
        return false;
    }
}

void definitions_clear(struct definitions *definitions)
{
    for (size_t i = 0; i < definitions->contexts.count; i++)
        free(definitions->contexts.items[i].columns.data);
    free(definitions->kinds.items);
    free(definitions->label_sets.items);
    free(definitions->labels.items);
    free(definitions->contexts.items);
    free(definitions->process_ends.items);
    free(definitions->idle_activities.items);
    free(definitions->span_names.items);
    free(definitions->loops.items);
    interner_deinit(&definitions->texts);
    *definitions = (struct definitions){0};
}
