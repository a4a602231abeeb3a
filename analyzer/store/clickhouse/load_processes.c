/* Processes, their titles and the kernel's readings of them. */
#include "analyzer/store/clickhouse/clickhouse.h"
#include "common/search.h"

struct listed_process {
    int64_t id; /* within its recording */
    struct process_memory memory;
};

typedef REEL_ARRAY(struct listed_process) process_list;

static int by_recording(const void *left, const void *right)
{
    const struct listed_process *a = left, *b = right;
    return REEL_COMPARE(a->memory.recording_id, b->memory.recording_id)
               ?: REEL_COMPARE(a->id, b->id);
}

/* A row's first two columns are the ids of a recording and a process. */
static struct listed_process process_in(struct clickhouse *database, const struct rows *row)
{
    return (struct listed_process){
        rows_int(row, 1),
        {.recording_id = id_map_number(database, &database->recordings, rows_int(row, 0)) + 1}};
}

static struct process_memory *find(struct clickhouse *database, const process_list *processes,
                                   const struct rows *row)
{
    struct listed_process key = process_in(database, row);
    size_t at = partition_point(i, processes->count, by_recording(&processes->items[i], &key) < 0);
    bool is_found = at < processes->count && by_recording(&processes->items[at], &key) == 0;
    return expect_whole(database, is_found) ? &processes->items[at].memory : NULL;
}

static process_list load_processes(const struct profile *profile, struct clickhouse *database)
{
    process_list processes = {0};
    struct rows *row =
        rows_query(&database->client, "iiisi",
                   "recording_id, process_id, pid, replaceRegexpOne(command, ' +$', ''), end_ns"
                   " from %s where " IS_CHOSEN,
                   all_shards(database, "process"));
    while (rows_next(row)) {
        struct listed_process process = process_in(database, row);
        process.memory.pid = rows_int(row, 2);
        process.memory.title = keep_text(database, row, 3);
        process.memory.end_ns = rows_int(row, 4);
        if (recording_with_id(profile, rows_int(row, 0)))
            array_push(&processes, process);
    }
    reel_array_sort(&processes, by_recording);
    return processes;
}

/* The title that a process had longest comes last, as in the view `processes`. */
static void load_titles(struct clickhouse *database, const process_list *processes)
{
    struct rows *row = rows_query(&database->client, "iis",
                                  "recording_id, process_id, title from %s where " IS_CHOSEN
                                  " group by recording_id, process_id, title"
                                  " order by sum(end_ns - start_ns), title desc",
                                  all_shards(database, "title"));
    for (struct process_memory *process; rows_next(row);)
        if ((process = find(database, processes, row)))
            process->title = keep_text(database, row, 2);
}

static void load_readings(struct clickhouse *database, const process_list *processes,
                          int64_t slice_ns)
{
    struct rows *row =
        rows_query(&database->client, "iiii",
                   "recording_id, process_id, argMin(time_ns, (-rss_bytes, time_ns)) as highest_ns,"
                   " max(rss_bytes) from %s where " IS_CHOSEN " and rss_bytes > 0"
                   " group by recording_id, process_id, intDiv(time_ns, %s) order by highest_ns",
                   all_shards(database, "usage"), sql_integer(database, slice_ns));
    for (struct process_memory *process; rows_next(row);)
        if ((process = find(database, processes, row)))
            array_push(&process->resident, (struct peak){rows_int(row, 2), rows_int(row, 3)});
}

void clickhouse_list_processes(const struct profile *profile, int64_t slice_ns,
                               process_visitor *visit, void *argument)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    process_list processes = load_processes(profile, database);
    if (profile->summary.has_titles)
        load_titles(database, &processes);
    if (profile->summary.has_usage && slice_ns)
        load_readings(database, &processes, slice_ns);
    for (size_t i = 0; i < processes.count; i++) {
        visit(argument, &processes.items[i].memory);
        free(processes.items[i].memory.resident.items);
    }
    free(processes.items);
}

int64_t clickhouse_sum_cpu_clocks(const struct profile *profile)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    return rows_first_int(
        rows_query(&database->client, "i",
                   "sum(used) from (select max(cpu_ns) - min(cpu_ns) as used from %s"
                   " where " IS_CHOSEN " group by recording_id, process_id) as clocks",
                   all_shards(database, "usage")));
}
