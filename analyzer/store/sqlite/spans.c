/* Merges, chooses and sums the rows of `span`. */
#include "analyzer/profile/percentile.h"
#include "analyzer/store/sqlite/database.h"
#include "common/memory.h"

#define OF_NAME " span_name_id in (select span_name_id from span_name where name = ?1 and CHOSEN)"
#define NOT_CHOSEN UINT32_MAX

void database_merge_spans(struct store *store, const struct id_set *suspects)
{
    struct database *database = database_of(store);
    sql_batch_flush(&database->spans);
    sql_batch_flush(&database->later_stretches);
    create_id_table(&database->sql, "suspect", "span_id", suspects);
    sql_script(
        &database->sql,
        "create temp table whole (span_name_id, id, span_id, start_ns, end_ns, open, worked_ns,"
        " primary key (span_name_id, id)) without rowid;"
        "insert into whole select span_name_id, id, min(span_id), min(start_ns),"
        " max(start_ns + duration_ns), max(open), total(duration_ns - between_ns)"
        " from suspect cross join span using (span_id)"
        " group by 1, 2 having count(*) > 1;"
        "create temp table part (part_id integer primary key, parent_stretch_id, whole_id);"
        "insert into part select s.span_id, parent_stretch_id, w.span_id"
        " from suspect cross join span s using (span_id) cross join whole w"
        " on w.span_name_id = +s.span_name_id and w.id = +s.id where s.span_id <> w.span_id;"
        "update later_stretch set span_id = (select whole_id from part where part_id = span_id)"
        " where stretch_id > (select min(part_id) from part) and span_id in (select part_id from "
        "part);"
        "insert into later_stretch select * from part;"
        "delete from span where span_id in (select part_id from part);"
        "update span set (start_ns, duration_ns, open, between_ns) ="
        " (select start_ns, end_ns - start_ns, open, max(0, end_ns - start_ns - worked_ns)"
        " from whole w where w.span_name_id = +span.span_name_id and w.id = +span.id)"
        " where span_id in (select span_id from whole);"
        "drop table part; drop table whole; drop table suspect");
}

static int64_t find_limit(const struct profile *profile, const struct filter *filter)
{
    struct sql *sql = &database_of(profile->store)->sql;
    if (!filter->slower_than.is_given)
        return -1;
    if (filter->slower_than.percentile == 0)
        return filter->slower_than.ns;
    duration_list durations = {0};
    sqlite3_stmt *row = query_chosen(
        profile, "select duration_ns from span where not open and" OF_NAME, sql_text(filter->span));
    while (sql_next(sql, row))
        array_push(&durations, row_int(row, 0));
    int64_t limit_ns =
        durations.count ? percentile_limit(&durations, filter->slower_than.percentile) : FOREVER;
    free(durations.items);
    return limit_ns;
}

void forget_chosen_spans(struct database *database)
{
    id_set_deinit(&database->chosen.spans);
    id_set_deinit(&database->chosen.stretches);
    database->chosen = (struct chosen_spans){0};
}

const struct chosen_spans *choose_spans(const struct profile *profile, const struct filter *filter)
{
    struct database *database = database_of(profile->store);
    struct sql *sql = &database->sql;
    struct chosen_spans *chosen = &database->chosen;
    const char *name = intern_string(&database->names, filter->span);
    if (chosen->name == name && slowness_is_same(chosen->slower_than, filter->slower_than))
        return chosen;
    forget_chosen_spans(database);
    *chosen =
        (struct chosen_spans){name, filter->slower_than, .limit_ns = find_limit(profile, filter)};
    /* In the order of ids, a stretch comes after its span's first and after the one around it. */
    sqlite3_stmt *row = query_chosen(
        profile,
        "select span_id, parent_stretch_id, span_id, duration_ns > ?2 and" OF_NAME " from span"
        " where parent_stretch_id is not null or duration_ns > ?2"
        " union all select stretch_id, parent_stretch_id, span_id, 0 from later_stretch order by 1",
        sql_text(name), sql_int(chosen->limit_ns));
    while (sql_next(sql, row)) {
        int64_t span_id = row_int(row, 2);
        if (row_int(row, 3))
            id_set_add(&chosen->spans, span_id);
        if (id_set_has(&chosen->spans, span_id) || id_set_has(&chosen->stretches, row_int(row, 1)))
            id_set_add(&chosen->stretches, row_int(row, 0));
    }
    return chosen;
}

int64_t database_span_limit(const struct profile *profile, const struct filter *filter)
{
    return choose_spans(profile, filter)->limit_ns;
}

typedef REEL_ARRAY(uint32_t) name_numbers; /* by span_name_id */

static name_numbers intern_span_names(const struct profile *profile, struct interner *names)
{
    struct sql *sql = &database_of(profile->store)->sql;
    name_numbers numbers = {0};
    array_reserve(&numbers, 1);
    sqlite3_stmt *row =
        query_chosen(profile, "select name, CHOSEN from span_name order by span_name_id");
    while (sql_next(sql, row))
        array_push(&numbers,
                   row_int(row, 1) ? intern_text(names, row_text(row, 0), NULL) : NOT_CHOSEN);
    return numbers;
}

struct span_durations {
    duration_list finished, open;
};

/* One for each name, which it interns. It and its lists are from malloc. */
static struct span_durations *load_durations(const struct profile *profile, struct interner *names)
{
    struct sql *sql = &database_of(profile->store)->sql;
    name_numbers numbers = intern_span_names(profile, names);
    struct span_durations *durations = must_alloc(names->entries.count, sizeof *durations);
    sqlite3_stmt *row = sql_query(sql, "select span_name_id, duration_ns, open from span");
    while (sql_next(sql, row)) {
        uint64_t name_id = (uint64_t)row_int(row, 0);
        if (!sql_expect(sql, name_id < numbers.count) || numbers.items[name_id] == NOT_CHOSEN)
            continue;
        struct span_durations *of_name = &durations[numbers.items[name_id]];
        duration_list *list = row_int(row, 2) ? &of_name->open : &of_name->finished;
        array_push(list, row_int(row, 1));
    }
    free(numbers.items);
    return durations;
}

void database_sum_spans(struct profile *profile, span_totals *totals)
{
    struct interner names = {0};
    struct span_durations *durations = load_durations(profile, &names);
    for (size_t i = 0; i < names.entries.count; i++) {
        duration_list *finished = &durations[i].finished;
        struct span_total total = {
            .name = profile_keep(profile, must_copy_text(names.entries.items[i].data)),
            .count = (int64_t)(finished->count + durations[i].open.count),
            .open_count = (int64_t)durations[i].open.count,
        };
        if (finished->count) {
            total.median_ns = percentile_of(finished, 50);
            total.p99_ns = percentile_of(finished, 99);
            total.longest_ns = percentile_of(finished, 100);
        }
        array_push(totals, total);
        free(finished->items);
        free(durations[i].open.items);
    }
    free(durations);
    interner_deinit(&names);
}

void database_count_spans(const struct profile *profile, struct interner *names,
                          span_histograms *histograms)
{
    struct span_durations *durations = load_durations(profile, names);
    for (size_t i = 0; i < names->entries.count; i++) {
        struct span_histogram histogram = {.name = names->entries.items[i].data};
        span_histogram_fill(&histogram, &durations[i].finished, &durations[i].open);
        array_push(histograms, histogram);
        free(durations[i].finished.items);
        free(durations[i].open.items);
    }
    free(durations);
}

stretch_nests nest_stretches(const struct profile *profile, struct grouping *grouping)
{
    struct sql *sql = &database_of(profile->store)->sql;
    struct interner names = {0};
    name_numbers numbers = intern_span_names(profile, &names);
    stretch_nests nests = {0};
    sqlite3_stmt *row = sql_query(
        sql, "select span_id, parent_stretch_id, span_name_id, duration_ns from span"
             " union all select stretch_id, l.parent_stretch_id, span_name_id, duration_ns"
             " from later_stretch l left join span using (span_id) order by 1");
    while (sql_next(sql, row)) {
        uint32_t nest = nest_of_stretch(&nests, row_int(row, 1));
        uint64_t name_id = (uint64_t)row_int(row, 2);
        if (name_id < numbers.count && numbers.items[name_id] == NOT_CHOSEN)
            continue;
        if (!row_is_null(row, 2) &&
            sql_expect(sql, name_id < numbers.count &&
                                numbers.items[name_id] < grouping->histograms->count))
            nest = grouping_add_nest(grouping,
                                     (struct nest){nest, numbers.items[name_id], row_int(row, 3)});
        array_push(&nests, (struct stretch_nest){row_int(row, 0), nest});
    }
    free(numbers.items);
    interner_deinit(&names);
    return nests;
}
