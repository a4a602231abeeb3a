/* The messages about a process as a whole. */
#include <sys/param.h>

#include "common/arch/arch.h"
#include "common/clock.h"
#include "recorder/collector/process_usage.h"
#include "recorder/sources/slots/decoder.h"

#define MOST_CPU_NS (UINT64_C(1) << 56)

/* How long a process that cannot be watched may go on after it has announced its exit. */
#define EXIT_GRACE_NS SECOND

struct notice {
    struct decoder *decoder;
    struct sender *sender; /* may be NULL */
    int64_t time_ns;
    struct cursor *fields;
    char text[REEL_MAX_PATH + 1];
};

static uint32_t read_pid(struct notice *notice)
{
    return (uint32_t)cursor_bounded(notice->fields, INT32_MAX);
}

static int64_t read_cpu_time(struct notice *notice)
{
    return (int64_t)cursor_bounded(notice->fields, MOST_CPU_NS);
}

static struct reel_usage read_usage(struct notice *notice)
{
    struct reel_usage usage = {.time_ns = notice->time_ns, .cpu_ns = read_cpu_time(notice)};
    usage.rss_bytes = (int64_t)cursor_bounded(notice->fields, INT64_MAX);
    usage.anonymous_bytes = (int64_t)cursor_bounded(notice->fields, INT64_MAX);
    usage.threads = (uint32_t)cursor_bounded(notice->fields, UINT32_MAX);
    return usage;
}

/* Reads the text that ends a notice, and returns whether the notice is to be acted on. */
static bool read_last_text(struct notice *notice, size_t most)
{
    cursor_text(notice->fields, notice->text, most + 1);
    return !notice->fields->failed && notice->sender;
}

/* An exec keeps the CPU clock, so the new image's first reading is the old one's last. */
static void pass_on_cpu_clock(const struct decoder *decoder, const struct announcement *news,
                              int64_t cpu_ns)
{
    struct process *earlier = processes_find(decoder->processes, news->pid, news->pid_namespace);
    const struct sender *sender = earlier ? earlier->source_state[decoder->source] : NULL;
    if (sender && !earlier->has_exited && cpu_ns > sender->cpu_at_start_ns)
        earlier->cpu_ns = cpu_ns;
}

static void add_sender(struct decoder *decoder, const struct announcement *news, uint32_t serial,
                       struct reel_usage usage)
{
    int64_t cpu_ns = usage.cpu_ns;
    pass_on_cpu_clock(decoder, news, cpu_ns);
    struct process *process = processes_announce(decoder->processes, news);
    if (!process)
        return;
    decoder->has_had_sender = true;
    process_usage_log(decoder->processes, process, usage);
    process->cpu_ns = MAX(process->cpu_ns, cpu_ns);
    struct sender *sender = process->source_state[decoder->source];
    sender->process = process;
    sender->serial = serial;
    sender->cpu_at_start_ns = cpu_ns;
    sender->waits.journal = decoder->journal;
    sender->waits.totalled = decoder->waits[WAIT_MUTEX];
    sender->spans = (struct spans){.journal = decoder->journal, .notes = &process->thread_notes};
    sender->loops =
        (struct loops){.journal = decoder->journal, .threshold_ns = decoder->stall_threshold_ns};
    sender->mapped =
        (struct mapped_ranges){.journal = decoder->journal, .process = process->definition};
    sender->waits.random = reel_hash_word((uint64_t)monotonic_ns() ^ process->key);
    journal_check_memory(decoder->journal, reel_table_add(&decoder->senders, reel_hash_word(serial),
                                                          (uintptr_t)sender));
}

static void take_process(struct notice *notice, uint32_t serial)
{
    struct decoder *decoder = notice->decoder;
    struct announcement news = {.source = decoder->source,
                                .state_size = sizeof(struct sender),
                                .time_ns = notice->time_ns,
                                .command = notice->text,
                                .needs_watch = true};
    news.pid = read_pid(notice);
    news.parent_pid = read_pid(notice);
    news.pid_namespace = cursor_varint(notice->fields);
    struct reel_usage usage = read_usage(notice);
    news.is_fork = cursor_varint(notice->fields);
    news.tick_use = (enum tick_use)cursor_bounded(notice->fields, TICKS_FOR_ALL);
    if (read_last_text(notice, REEL_MAX_PATH) || !news.pid || !serial)
        cursor_fail(notice->fields);
    if (notice->fields->failed || serial < decoder->first_serial)
        return;
    if (!news.is_fork)
        execs_joined(&decoder->execs, news.pid, notice->time_ns);
    add_sender(decoder, &news, serial, usage);
}

static void take_exit(struct notice *notice)
{
    int64_t cpu_ns = read_cpu_time(notice);
    if (!notice->sender || notice->fields->failed)
        return;
    struct process *process = notice->sender->process;
    process->has_exited = true;
    process->cpu_ns = MAX(process->cpu_ns, cpu_ns);
    if (!process->is_watched)
        processes_note_gone(notice->decoder->processes, process,
                            process->last_heard_ns + EXIT_GRACE_NS);
}

static struct thread_note *note_of(const struct notice *notice, uint32_t tid)
{
    if (!notice->sender || notice->fields->failed)
        return NULL;
    return thread_notes_get(&notice->sender->process->thread_notes, tid, notice->decoder->journal);
}

static void take_thread_time(struct notice *notice)
{
    uint32_t tid = read_pid(notice);
    int64_t cpu_ns = read_cpu_time(notice);
    struct thread_note *note = note_of(notice, tid);
    if (note)
        note->cpu_ns = cpu_ns;
}

static void forget_labels(struct thread_note *note)
{
    reel_release(note->labelled);
    note->labelled = NULL;
}

static void take_labels_unknown(struct notice *notice)
{
    struct thread_note *note = note_of(notice, read_pid(notice));
    if (!note)
        return;
    forget_labels(note);
    journal_loss(notice->decoder->journal, "wall_labels_unknown", 1);
}

static void end_stretches(const struct notice *notice, uint32_t tid)
{
    spans_end_thread(&notice->sender->spans, tid, notice->time_ns);
    loops_end_thread(&notice->sender->loops, tid);
}

static void take_thread_start(struct notice *notice)
{
    uint32_t tid = read_pid(notice);
    if (!notice->sender || notice->fields->failed)
        return;
    struct process *process = notice->sender->process;
    end_stretches(notice, tid); /* of an earlier thread with this id, whose end was not told of */
    const struct thread_note *note = thread_notes_find(&process->thread_notes, tid);
    if (note && note->ended_ns) /* its id has been reused */
        thread_notes_remove(&process->thread_notes, tid);
    processes_tell(notice->decoder->processes, &(struct thread_news){.type = THREAD_STARTED,
                                                                     .process = process,
                                                                     .tid = tid,
                                                                     .time_ns = notice->time_ns});
}

static void take_thread_end(struct notice *notice)
{
    struct thread_news news = {.type = THREAD_ENDED, .time_ns = notice->time_ns};
    news.tid = read_pid(notice);
    news.cpu_ns = read_cpu_time(notice);
    if (!read_last_text(notice, THREAD_NAME_SIZE - 1))
        return;
    news.process = notice->sender->process;
    news.name = *notice->text ? notice->text : NULL;
    processes_tell(notice->decoder->processes, &news);
    end_stretches(notice, news.tid);
    struct thread_note *note = thread_notes_find(&news.process->thread_notes, news.tid);
    if (note)
        note->ended_ns = MAX(notice->time_ns, 1);
}

static void take_ticks(struct notice *notice)
{
    uint32_t tid = read_pid(notice);
    struct thread_note *note = tid ? note_of(notice, tid) : NULL;
    if (note) {
        note->samples_itself = true;
        if (!notice->decoder->records_wall) /* it no longer tells of their changes */
            forget_labels(note);
    }
    if (tid || !notice->sender)
        return;
    REEL_TABLE_FOR_EACH (struct thread_note, each, &notice->sender->process->thread_notes)
        each->samples_itself = false;
}

static void take_exec(struct notice *notice)
{
    uint32_t pid = read_pid(notice);
    int64_t age = (int64_t)cursor_bounded(notice->fields, (uint64_t)notice->time_ns);
    struct exec_outlook outlook;
    outlook.obstacle = (enum exec_obstacle)cursor_bounded(notice->fields, OBSTACLE_COUNT - 1);
    outlook.limit = cursor_varint(notice->fields);
    if (read_last_text(notice, REEL_MAX_PATH))
        execs_attempted(&notice->decoder->execs, pid, notice->time_ns - age, outlook, notice->text);
}

static void take_module(struct notice *notice)
{
    struct cursor *fields = notice->fields;
    struct reel_module module = {.path = notice->text};
    module.start = cursor_varint(fields);
    module.end = cursor_varint(fields);
    module.bias = cursor_varint(fields);
    module.file_size = cursor_varint(fields);
    module.file_mtime_ns = cursor_varint(fields);
    module.flags = (uint32_t)cursor_bounded(fields, REEL_MODULE_KERNEL - 1);
    module.build_id = build_id_from(cursor_take(fields, cursor_bounded(fields, BUILD_ID_MAX_SIZE)));
    if (module.start >= module.end)
        cursor_fail(fields);
    if (!read_last_text(notice, REEL_MAX_PATH))
        return;
    struct journal *journal = notice->decoder->journal;
    struct region region = {.start = module.start,
                            .end = module.end,
                            .module = journal_define_module(journal, &module)};
    if (region.module)
        journal_check_memory(journal, space_add(&notice->sender->process->space, region));
    reel_release(region.module);
}

static void take_moved_code(struct notice *notice)
{
    struct sr_moved moved = {0};
    for (uint64_t left = cursor_bounded(notice->fields, MOST_MOVED); left; left--) {
        moved.address += (uint64_t)cursor_zigzag(notice->fields);
        moved.origin += (uint64_t)cursor_zigzag(notice->fields);
        if (!moved.origin)
            cursor_fail(notice->fields);
        if (notice->sender && !notice->fields->failed)
            journal_check_memory(
                notice->decoder->journal,
                space_add_moved(&notice->sender->process->space, moved.address, moved.origin));
    }
}

static void take_kind(struct notice *notice)
{
    char name[REEL_MAX_NAME + 1];
    uint64_t number = cursor_bounded(notice->fields, MAX_KINDS);
    cursor_text(notice->fields, name, sizeof name);
    if (read_last_text(notice, REEL_MAX_NAME))
        notice->sender->kinds[number] = journal_define_kind(
            notice->decoder->journal, &(struct reel_kind){.name = name, .unit = notice->text});
}

bool decoder_take_notice(struct decoder *decoder, struct decoder_run *run, enum message_type type,
                         int64_t time_ns, struct cursor *fields)
{
    struct notice notice = {decoder, run->sender, time_ns, fields, ""};
    switch (type) {
    case MESSAGE_PROCESS:
        take_process(&notice, run->serial);
        break;
    case MESSAGE_EXIT:
        take_exit(&notice);
        break;
    case MESSAGE_LEAVING:
        if (run->sender)
            run->sender->loops.has_left = true;
        break;
    case MESSAGE_EXEC:
        take_exec(&notice);
        break;
    case MESSAGE_EXEC_FAILED:
        execs_failed(&decoder->execs, read_pid(&notice));
        break;
    case MESSAGE_MODULE:
        take_module(&notice);
        break;
    case MESSAGE_MOVED_CODE:
        take_moved_code(&notice);
        break;
    case MESSAGE_ALLOCATOR:
        missed_allocators_take(&decoder->missed_allocators, decoder->journal, fields);
        break;
    case MESSAGE_ENTRY_JUMP:
        missed_allocators_take_entry_jump(&decoder->missed_allocators, decoder->journal, fields);
        break;
    case MESSAGE_PYTHON_CODE:
        python_codes_take(run->sender ? &run->sender->python_codes : NULL, decoder->journal,
                          fields);
        break;
    case MESSAGE_KIND:
        take_kind(&notice);
        break;
    case MESSAGE_MARK:
        if (read_last_text(&notice, REEL_MAX_NAME))
            journal_mark(decoder->journal, notice.text, time_ns);
        break;
    case MESSAGE_THREAD_TIME:
        take_thread_time(&notice);
        break;
    case MESSAGE_TICKS:
        take_ticks(&notice);
        break;
    case MESSAGE_LABELS_UNKNOWN:
        take_labels_unknown(&notice);
        break;
    case MESSAGE_THREAD_START:
        take_thread_start(&notice);
        break;
    case MESSAGE_THREAD_END:
        take_thread_end(&notice);
        break;
    default:
        return false;
    }
    return !fields->failed;
}
