#include "analyzer/store/clickhouse/push/open_processes.h"

#include "analyzer/input/contexts.h"
#include "analyzer/store/clickhouse/write/upload_rows.h"
#include "common/search.h"

struct open_process *open_processes_find(const struct open_processes *processes, uint64_t serial)
{
    return (struct open_process *)reel_table_find(&processes->by_serial, reel_hash_word(serial));
}

struct open_process *open_processes_note(struct open_processes *processes,
                                         const struct reel_process *process)
{
    struct open_process *open = open_processes_find(processes, process->serial);
    if (!open) {
        must(open = reel_table_add_new(&processes->by_serial, reel_hash_word(process->serial),
                                       sizeof *open));
        open->process = *process;
        open->process.object = (struct reel_object){0};
        open->process.command = must_copy_text(process->command);
    }
    if (process->end_ns >= 0)
        open->process.end_ns = process->end_ns;
    open->is_unconfirmed = false;
    return open;
}

/* The first range that ends at or after the serial. */
static size_t range_near(const struct open_processes *processes, uint64_t serial)
{
    return partition_point(i, processes->settled.count, processes->settled.items[i].end < serial);
}

bool open_processes_has_settled(const struct open_processes *processes, uint64_t serial)
{
    size_t at = range_near(processes, serial + 1);
    return at < processes->settled.count && processes->settled.items[at].first <= serial;
}

static void mark_settled(struct open_processes *processes, uint64_t serial)
{
    size_t at = range_near(processes, serial);
    array_push(&processes->settled, (struct serial_range){0});
    struct serial_range *range = &processes->settled.items[at];
    size_t later = processes->settled.count - 1 - at;
    memmove(range + 1, range, later * sizeof *range);
    *range = (struct serial_range){serial, serial + 1};
    size_t joined = 0;
    for (; joined < later && range[joined + 1].first <= range->end; joined++)
        *range = (struct serial_range){MIN(range->first, range[joined + 1].first),
                                       MAX(range->end, range[joined + 1].end)};
    memmove(range + 1, range + 1 + joined, (later - joined) * sizeof *range);
    processes->settled.count -= joined;
}

/* Up to `to_ns`. Before its first title, it has its command line. */
static void put_title(const struct open_process *open, int64_t to_ns, struct upload *upload)
{
    const struct reel_process *process = &open->process;
    int64_t from_ns =
        MAX(open->title ? open->title_from_ns : process->start_ns, upload->commit.complete_from_ns);
    to_ns = MIN(to_ns, process->end_ns < 0 ? FOREVER : process->end_ns);
    if (from_ns < to_ns)
        translate_row(upload, ROW_TITLE,
                      (struct sql_value[]){sql_int(process_id_by_serial(process)), sql_int(from_ns),
                                           sql_int(to_ns),
                                           sql_text(open->title ?: process->command)});
}

void open_processes_add_title(struct open_processes *processes, const struct reel_title *title,
                              struct upload *upload)
{
    if (open_processes_has_settled(processes, title->process->serial))
        return;
    struct open_process *open = open_processes_note(processes, title->process);
    if (open->title && title->from_ns <= open->title_from_ns) /* the log repeats titles */
        return;
    put_title(open, title->from_ns, upload);
    free(open->title);
    open->title = must_copy_text(title->text);
    open->title_from_ns = title->from_ns;
}

void open_processes_doubt(struct open_processes *processes)
{
    REEL_TABLE_FOR_EACH (struct open_process, open, &processes->by_serial)
        open->is_unconfirmed = true;
}

void open_processes_end_unconfirmed(struct open_processes *processes, int64_t end_ns)
{
    REEL_TABLE_FOR_EACH (struct open_process, open, &processes->by_serial)
        if (open->is_unconfirmed && open->process.end_ns < 0)
            open->process.end_ns = MAX(end_ns, open->process.start_ns);
}

static void put_rows(const struct open_process *open, struct upload *upload)
{
    upload_put_process(upload, process_id_by_serial(&open->process), &open->process);
    if (open->title)
        put_title(open, open->process.end_ns < 0 ? upload->commit.duration_ns : FOREVER, upload);
}

static void destroy(struct open_process *open)
{
    free((char *)open->process.command);
    free(open->title);
    free(open);
}

static bool keep_if_needed(uintptr_t item, void *processes)
{
    struct open_process *open = (struct open_process *)item;
    if (open->process.object.holders ||
        !open_processes_has_settled(processes, open->process.serial))
        return true;
    destroy(open);
    return false;
}

void open_processes_settle(struct open_processes *processes, int64_t ended_by_ns,
                           struct upload *upload)
{
    REEL_TABLE_FOR_EACH (struct open_process, open, &processes->by_serial) {
        if (!reel_process_has_ended(&open->process, ended_by_ns) ||
            open_processes_has_settled(processes, open->process.serial))
            continue;
        put_rows(open, upload);
        mark_settled(processes, open->process.serial);
    }
    reel_table_filter(&processes->by_serial, keep_if_needed, processes);
}

void open_processes_put(const struct open_processes *processes, struct upload *upload)
{
    REEL_TABLE_FOR_EACH (struct open_process, open, &processes->by_serial)
        if (!open_processes_has_settled(processes, open->process.serial))
            put_rows(open, upload);
}

/* A record that is read borrows its texts. */
static void code_process(struct codec *codec, struct open_process *open)
{
    code_number(codec, &open->process.serial);
    code_number(codec, &open->process.pid);
    code_number(codec, &open->process.parent_pid);
    code_number(codec, &open->process.start_ns);
    code_number(codec, &open->process.end_ns);
    code_text(codec, &open->process.command);
    bool has_title = open->title;
    code_flag(codec, &has_title);
    if (has_title)
        code_text(codec, (const char **)&open->title);
    code_number(codec, &open->title_from_ns);
    code_flag(codec, &open->is_unconfirmed);
}

void code_open_processes(struct codec *codec, struct open_processes *processes)
{
    code_column(codec, &processes->settled, code_number, first);
    code_column(codec, &processes->settled, code_number, end);
    size_t count = code_count(codec, processes->by_serial.count);
    REEL_TABLE_FOR_EACH (struct open_process, open, &processes->by_serial)
        code_process(codec, open);
    for (size_t i = 0; !codec->out && i < count; i++) {
        struct open_process read = {0};
        code_process(codec, &read);
        struct open_process *open = open_processes_note(processes, &read.process);
        free(open->title);
        *open = (struct open_process){open->process, read.title ? must_copy_text(read.title) : NULL,
                                      read.title_from_ns, read.is_unconfirmed};
    }
}

void open_processes_deinit(struct open_processes *processes)
{
    REEL_TABLE_FOR_EACH (struct open_process, open, &processes->by_serial)
        destroy(open);
    reel_table_deinit(&processes->by_serial);
    free(processes->settled.items);
}
