/* Which stretches --span and --slower-than choose. */
#include "analyzer/profile/percentile.h"
#include "analyzer/store/clickhouse/conditions.h"

enum {
    /* An old server takes exponential time to plan subqueries inside one another. */
    DEEPEST_IN_SQL = 3,
};

#define STRETCH_KEY "(recording_id, stretch_id)"

/* Spans that share this by chance are only grouped needlessly. */
#define SPAN_KEY "bitXor(recording_id, span_id)"

/* Few spans have several rows. Finding those first costs a fraction of grouping all by span. */
static bool has_split_spans(struct clickhouse *database)
{
    if (!database->split_spans) {
        database->split_spans = client_table(&database->client, "split_span", "key UInt64");
        struct rows *row =
            rows_query(&database->client, "i",
                       SPAN_KEY " as key from %s where " IS_CHOSEN
                                " and id != 0 and not later group by key having count() > 1",
                       all_shards(database, "stretch"));
        while (rows_next(row))
            row_put_fixed(database->split_spans, (uint64_t)rows_int(row, 0), 8);
    }
    return database->split_spans->count > 0;
}

const char *spans_among(struct clickhouse *database, const char *table, const char *condition)
{
    const char *wholes =
        sql_format(database,
                   "select recording_id, span_id, name as span_name, duration_ns as span_ns,"
                   " open as is_open from %s where %s and not later",
                   table, condition);
    if (!has_split_spans(database))
        return sql_format(database, "(%s)", wholes);
    return sql_format(
        database,
        "(%1$s and " SPAN_KEY " not in %4$s union all"
        " select recording_id, span_id, any(name) as span_name,"
        " max(start_ns + duration_ns) - min(start_ns) as span_ns, max(open) as is_open"
        " from %2$s where %3$s and not later and " SPAN_KEY " in %4$s"
        " group by recording_id, span_id)",
        wholes, table, condition, "(select key from split_span)");
}

static const char *has_name(struct clickhouse *database, const char *name)
{
    return sql_format(database, IS_CHOSEN " and name = %s", sql_literal(database, name));
}

static int64_t find_limit(struct clickhouse *database, const struct filter *filter)
{
    if (!filter->slower_than.is_given)
        return -1;
    if (filter->slower_than.percentile == 0)
        return filter->slower_than.ns;
    const char *finished = sql_format(
        database, "from %s as spans where not is_open",
        spans_among(database, all_shards(database, "stretch"), has_name(database, filter->span)));
    int64_t count = rows_first_int(rows_query(&database->client, "i", "count() %s", finished));
    if (count <= 0)
        return FOREVER;
    size_t rank = percentile_limit_rank((size_t)count, filter->slower_than.percentile);
    if (!rank)
        return -1;
    /* The server takes the value at the index floor(level * count), which counts from 0. */
    double level = ((double)rank - 0.5) / (double)count;
    return rows_first_int(rows_query(&database->client, "i",
                                     "toInt64(quantileExact(%.17f)(span_ns)) %s", level, finished));
}

static struct span_choice *choose(struct clickhouse *database, const struct filter *filter)
{
    struct span_choice *choice = &database->spans;
    const char *name = intern_string(&database->texts, filter->span);
    if (choice->name != name || !slowness_is_same(choice->slower_than, filter->slower_than))
        *choice =
            (struct span_choice){name, filter->slower_than, find_limit(database, filter), NULL};
    return choice;
}

int64_t clickhouse_span_limit(const struct profile *profile, const struct filter *filter)
{
    return choose(clickhouse_of(profile->store), filter)->limit_ns;
}

/* On a row of `stretch`. */
static const char *is_of_chosen_span(struct clickhouse *database, const struct span_choice *choice)
{
    if (choice->limit_ns < 0)
        return sql_format(database, "name = %s", sql_literal(database, choice->name));
    return sql_format(
        database,
        "(recording_id, span_id) in (select recording_id, span_id from %s as spans where span_ns > "
        "%s)",
        spans_among(database, own_shard(database, "stretch"), has_name(database, choice->name)),
        sql_integer(database, choice->limit_ns));
}

/* The chosen spans' stretches, and those that are nested in them up to a depth. */
static const char *nest_in_sql(struct clickhouse *database, const char *is_chosen, uint32_t depth)
{
    const char *stretches = NULL;
    for (uint32_t level = 0; level < MAX(depth, 1); level++)
        stretches = sql_format(
            database, "(select recording_id, stretch_id from %s where " IS_CHOSEN " and (%s%s%s))",
            own_shard(database, "stretch"), is_chosen,
            stretches ? " or (recording_id, parent_stretch_id) in " : "", stretches ?: "");
    return stretches;
}

/* The same to any depth. In the order of ids, a stretch comes after the one around it. */
static const char *nest_here(struct clickhouse *database, const char *is_chosen)
{
    struct rows *row =
        rows_query(&database->client, "iiib",
                   "recording_id, stretch_id, parent_stretch_id, toUInt8(%s) as is_chosen"
                   " from %s where " IS_CHOSEN " and (is_chosen or parent_stretch_id != 0)"
                   " order by recording_id, stretch_id",
                   is_chosen, all_shards(database, "stretch"));
    row_buffer *rows =
        client_table(&database->client, "chosen_stretch", "recording_id UInt64, stretch_id UInt64");
    struct id_set chosen = {0};
    for (int64_t recording_id = 0; rows_next(row); recording_id = rows_int(row, 0)) {
        if (rows_int(row, 0) != recording_id) {
            id_set_deinit(&chosen);
            chosen = (struct id_set){0};
        }
        if (!rows_int(row, 3) && !id_set_has(&chosen, rows_int(row, 2)))
            continue;
        id_set_add(&chosen, rows_int(row, 1));
        row_put_fixed(rows, (uint64_t)rows_int(row, 0), 8);
        row_put_fixed(rows, (uint64_t)rows_int(row, 1), 8);
    }
    id_set_deinit(&chosen);
    return "(select recording_id, stretch_id from chosen_stretch)";
}

const char *span_condition(const struct profile *profile, const struct filter *filter)
{
    if (!filter->span)
        return "1";
    struct clickhouse *database = clickhouse_of(profile->store);
    struct span_choice *choice = choose(database, filter);
    if (choice->condition)
        return choice->condition;
    uint32_t depth = 0;
    for (size_t i = 0; i < profile->summary.recordings.count; i++)
        depth = MAX(depth, commit_of(database, &profile->summary.recordings.items[i])->span_depth);
    const char *is_chosen = is_of_chosen_span(database, choice);
    return choice->condition =
               sql_format(database, STRETCH_KEY " in %s",
                          depth <= DEEPEST_IN_SQL ? nest_in_sql(database, is_chosen, depth)
                                                  : nest_here(database, is_chosen));
}
