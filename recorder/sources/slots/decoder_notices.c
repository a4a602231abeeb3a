/* The messages about a process as a whole. */
#include "common/clock.h"
#include "recorder/sources/slots/decoder.h"

#define MOST_CPU_NS (UINT64_C(1) << 56)

struct notice {
    struct decoder *decoder;
    struct host *host; /* may be NULL */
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

/* Reads the text that ends a notice, and returns whether the notice is to be acted on. */
static bool read_last_text(struct notice *notice, size_t most)
{
    cursor_text(notice->fields, notice->text, most + 1);
    return !notice->fields->failed && notice->host;
}

static void take_process(struct notice *notice, uint32_t serial)
{
    struct decoder *decoder = notice->decoder;
    struct reel_process process = {
        .serial = serial, .start_ns = notice->time_ns, .end_ns = -1, .command = notice->text};
    process.pid = read_pid(notice);
    process.parent_pid = read_pid(notice);
    uint64_t pid_namespace = cursor_varint(notice->fields);
    int64_t cpu_ns = read_cpu_time(notice);
    bool is_fork = cursor_varint(notice->fields);
    if (read_last_text(notice, REEL_MAX_PATH) || !process.pid || !serial)
        cursor_fail(notice->fields);
    if (notice->fields->failed || serial < decoder->first_serial)
        return;
    if (!is_fork)
        execs_joined(&decoder->execs, process.pid, notice->time_ns);
    int64_t now_ns = monotonic_ns() - decoder->origin_ns;
    decoder->out_of_memory |= !hosts_add(decoder->hosts, &process, pid_namespace, cpu_ns, now_ns);
}

static void take_exit(struct notice *notice)
{
    int64_t cpu_ns = read_cpu_time(notice);
    if (notice->host && !notice->fields->failed)
        hosts_note_exit(notice->decoder->hosts, notice->host, cpu_ns);
}

static void take_exec(struct notice *notice)
{
    uint32_t pid = read_pid(notice);
    int64_t age = (int64_t)cursor_bounded(notice->fields, (uint64_t)notice->time_ns);
    if (read_last_text(notice, REEL_MAX_PATH))
        execs_attempted(&notice->decoder->execs, pid, notice->time_ns - age, notice->text);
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
    module.flags = (uint32_t)cursor_bounded(fields, UINT8_MAX);
    module.build_id_size = (uint32_t)cursor_bounded(fields, REEL_MAX_BUILD_ID);
    struct cursor build_id = cursor_take(fields, module.build_id_size);
    if (module.start >= module.end)
        cursor_fail(fields);
    if (!read_last_text(notice, REEL_MAX_PATH))
        return;
    memcpy(module.build_id, build_id.at, module.build_id_size);
    struct reel_module *known = reel_catalog_module(notice->decoder->catalog, &module);
    notice->decoder->out_of_memory |= !known || !module_map_add(&notice->host->modules, known);
}

static void take_kind(struct notice *notice)
{
    char name[REEL_MAX_NAME + 1];
    uint64_t number = cursor_bounded(notice->fields, MAX_KINDS);
    cursor_text(notice->fields, name, sizeof name);
    if (!read_last_text(notice, REEL_MAX_NAME))
        return;
    struct reel_kind *kind = reel_catalog_kind(
        notice->decoder->catalog, &(struct reel_kind){.name = name, .unit = notice->text});
    notice->host->kinds[number] = kind;
    notice->decoder->out_of_memory |= !kind;
    if (kind)
        journal_kind(notice->decoder->journal, kind);
}

bool decoder_take_notice(struct decoder *decoder, struct decoder_run *run, enum message_type type,
                         int64_t time_ns, struct cursor *fields)
{
    struct notice notice = {decoder, run->host, time_ns, fields, ""};
    switch (type) {
    case MESSAGE_PROCESS:
        take_process(&notice, run->serial);
        break;
    case MESSAGE_EXIT:
        take_exit(&notice);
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
    case MESSAGE_KIND:
        take_kind(&notice);
        break;
    case MESSAGE_MARK:
        if (read_last_text(&notice, REEL_MAX_NAME))
            journal_mark(decoder->journal, notice.text, time_ns);
        break;
    default:
        return false;
    }
    return !fields->failed;
}
