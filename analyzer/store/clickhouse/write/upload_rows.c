/* The values of each row are in the order of its table in schema/tables.sql. */
#include "analyzer/store/clickhouse/write/upload_rows.h"

static const char *keep(struct upload *upload, struct sql_value value)
{
    return intern_string(&upload->texts, value_text(value));
}

/* A NULL becomes 0. */
static void put_integers(row_buffer *row, const struct sql_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        row_put_fixed(row, (uint64_t)values[i].integer, 8);
}

void upload_put_process(struct upload *upload, int64_t id, const struct reel_process *process)
{
    row_buffer *row = batch_add_row(&upload->batch, TABLE_PROCESS);
    row_put_fixed(row, upload_id(upload, id), 8);
    row_put_fixed(row, process->pid, 8);
    row_put_fixed(row, process->parent_pid, 8);
    row_put_text(row, process->command);
    row_put_fixed(row, (uint64_t)process->start_ns, 8);
    row_put_fixed(row, (uint64_t)(process->end_ns < 0 ? FOREVER : process->end_ns), 8);
}

/* Up to its times. `id` is the one that the program gave the span. */
static row_buffer *begin_stretch(struct upload *upload, const struct sql_value *values,
                                 int64_t name_id, struct sql_value id, bool is_later)
{
    const struct defined_name *name = &upload->definitions.span_names.items[name_id];
    uint64_t span_id = upload_id(upload, values[0].integer);
    if (id.integer) {
        uint64_t words[] = {upload->commit.recording_id, name->process_serial, (uint64_t)name->pid,
                            content_id(name->name, strlen(name->name)), (uint64_t)id.integer};
        span_id = content_id(words, sizeof words);
    }
    nesting_add(&upload->nesting, values[0].integer, values[1].integer);
    row_buffer *row = batch_add_row(&upload->batch, TABLE_STRETCH);
    row_put_fixed(row, upload_id(upload, values[0].integer), 8);
    row_put_fixed(row, upload_id(upload, values[1].integer), 8);
    row_put_fixed(row, span_id, 8);
    row_put_fixed(row, is_later, 1);
    row_put_text(row, name->name);
    put_integers(row, SQL_VALUES(sql_int(name->pid), id));
    return row;
}

static void add_to_batch(struct upload *upload, enum row_type type, const struct sql_value *values)
{
    row_buffer *row;
    switch (type) {
    case ROW_PROCESS:
        upload_put_process(upload, values[0].integer,
                           &(struct reel_process){.pid = (uint32_t)values[2].integer,
                                                  .parent_pid = (uint32_t)values[3].integer,
                                                  .command = value_text(values[4]),
                                                  .start_ns = values[5].integer,
                                                  .end_ns = value_or(values[6], -1)});
        break;
    case ROW_TITLE:
        upload->commit.has_titles = true;
        row = batch_add_row(&upload->batch, TABLE_TITLE);
        row_put_fixed(row, upload_id(upload, values[0].integer), 8);
        put_integers(row, values + 1, 2);
        row_put_text(row, value_text(values[3]));
        break;
    case ROW_USAGE:
        upload->commit.has_usage = true;
        row = batch_add_row(&upload->batch, TABLE_USAGE);
        row_put_fixed(row, upload_id(upload, values[0].integer), 8);
        put_integers(row, values + 1, 5);
        break;
    case ROW_SPAN:
        row = begin_stretch(upload, values, values[2].integer, values[5], false);
        put_integers(row, SQL_VALUES(values[3], values[4], values[7]));
        row_put_fixed(row, (uint64_t)values[6].integer, 1);
        break;
    case ROW_LATER_STRETCH:
        row = begin_stretch(upload, values, values[3].integer, values[4], true);
        put_integers(row, SQL_VALUES(sql_null, sql_null, sql_null));
        row_put_fixed(row, 0, 1);
        break;
    case ROW_STALL: {
        const struct defined_name *loop = &upload->definitions.loops.items[values[0].integer];
        row = batch_add_row(&upload->batch, TABLE_STALL);
        put_integers(row, SQL_VALUES(sql_int(loop->pid), sql_int(loop->tid)));
        row_put_text(row, loop->name);
        put_integers(row, values + 1, 2);
        row_put_fixed(row, (uint64_t)values[3].integer, 1);
        break;
    }
    default:
        break;
    }
}

static void add_kind_total(struct upload *upload, const struct sql_value *values)
{
    struct committed_kind *kind =
        commit_kind(&upload->commit, &upload->definitions.kinds.items[values[1].integer]);
    kind->period = MAX(kind->period, values[2].integer);
    amount_add(&kind->sum,
               &(struct amount){values[3].integer, values[4].real, .value = values[5].integer});
}

static void add_loss(struct upload *upload, const struct sql_value *values)
{
    struct committed_loss *loss = commit_loss(&upload->commit, keep(upload, values[1]));
    if (!loss->count)
        *loss = (struct committed_loss){loss->reason, keep(upload, values[3]), 0, values[4].integer,
                                        values[5].integer};
    loss->count = saturating_add(loss->count, values[2].integer);
}

void translate_row(struct upload *upload, enum row_type type, const struct sql_value *values)
{
    struct commit *commit = &upload->commit;
    switch (type) {
    case ROW_RECORDING_KIND:
        add_kind_total(upload, values);
        break;
    case ROW_PHASE:
        array_push(&commit->phases, (struct recorded_phase){keep(upload, values[2]),
                                                            values[3].integer, values[4].integer});
        break;
    case ROW_LOSS:
        add_loss(upload, values);
        break;
    case ROW_ACCOUNT:
        array_push(&commit->accounts, (struct coverage){keep(upload, values[1]), values[2].integer,
                                                        .expected = values[3].integer});
        break;
    default:
        add_to_batch(upload, type, values);
    }
}
