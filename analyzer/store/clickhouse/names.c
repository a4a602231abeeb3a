/* The lists of names. Each is asked for once, since every selection checks its filter. */
#include "analyzer/store/clickhouse/clickhouse.h"

struct first_start {
    const char *name;
    int64_t start_ns;
};

static int by_start(const void *left, const void *right)
{
    const struct first_start *a = left, *b = right;
    return REEL_COMPARE(a->start_ns, b->start_ns) ?: strcmp(a->name, b->name);
}

static void list_phases(const struct summary *summary, bool is_by_start, struct strings *names)
{
    REEL_ARRAY(struct first_start) starts = {0};
    for (size_t i = 0; i < summary->recordings.count; i++) {
        const struct recording *recording = &summary->recordings.items[i];
        for (size_t k = 0; k < recording->phases.count; k++)
            array_push(&starts, (struct first_start){recording->phases.items[k].name,
                                                     recording->phases.items[k].start_ns});
    }
    if (is_by_start)
        reel_array_sort(&starts, by_start);
    struct interner known = {0};
    for (size_t i = 0; i < starts.count; i++) {
        bool is_new;
        intern_text(&known, starts.items[i].name, &is_new);
        if (is_new)
            array_push(names, starts.items[i].name);
    }
    interner_deinit(&known);
    free(starts.items);
}

static void ask_server(struct clickhouse *database, enum name_list list, struct strings *names)
{
    static const struct {
        const char *name, *table, *condition;
    } sources[] = {
        [NAMES_OF_THREADS] = {"thread", "context", "process_id != 0"},
        [NAMES_OF_LABELS] = {"arrayJoin(" LABEL_TEXTS ")", "context", "label_set_id != 0"},
        [NAMES_OF_PROCESSES] = {"pid", "process", "1"},
        [NAMES_OF_SPANS] = {"name", "stretch", "not later"},
    };
    struct rows *row = rows_query(&database->client, "s",
                                  "toString(listed) from (select distinct %s as listed from %s"
                                  " where " IS_CHOSEN " and %s) as names order by listed",
                                  sources[list].name, all_shards(database, sources[list].table),
                                  sources[list].condition);
    while (rows_next(row))
        array_push(names, keep_text(database, row, 0));
}

static const struct strings *names_of(const struct profile *profile, enum name_list list)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    struct strings *names = &database->names[list];
    if (names->items)
        return names;
    array_reserve(names, 1);
    if (list == NAMES_OF_FUNCTIONS)
        need_stacks(profile);
    else if (list == NAMES_OF_PHASES || list == NAMES_OF_PHASES_BY_START)
        list_phases(&profile->summary, list == NAMES_OF_PHASES_BY_START, names);
    else
        ask_server(database, list, names);
    return names;
}

void clickhouse_list_names(const struct profile *profile, enum name_list list, name_visitor *visit,
                           void *argument)
{
    const struct strings *names = names_of(profile, list);
    for (size_t i = 0; i < names->count && visit(argument, names->items[i]); i++)
        continue;
}

bool clickhouse_has_function(const struct profile *profile, const char *name)
{
    const struct strings *names = names_of(profile, NAMES_OF_FUNCTIONS);
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}
