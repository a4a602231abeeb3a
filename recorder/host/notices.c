#include "recorder/host/notices.h"

#include <unistd.h>

#include "recorder/common/proc_file.h"
#include "recorder/common/usage.h"
#include "recorder/host/message.h"
#include "recorder/host/python_interpreter.h"

/* Enough for any notice: nine numbers, a build id and a path. */
#define NOTICE_ROOM (12 * VARINT_ROOM + BUILD_ID_MAX_SIZE + REEL_MAX_PATH)

#define LOW_PROCESS_IDS 32

static _Atomic uint32_t usual_slot_number;
static char command_line[REEL_MAX_PATH + 1];
static struct reel_usage usage_at_start;
static uint32_t last_serial; /* in a forked child, the parent's */

static bool begin_as(struct sr_message *message, uint32_t serial, enum message_type type,
                     uint32_t room)
{
    struct sr_writer writer = {.serial = serial, .slot_number = usual_slot_number};
    /* A tick must not wait, and it may be what found a module. */
    enum sr_patience patience = sr_tls.tick_depth ? SR_NEVER_WAIT : SR_WAIT_IF_LOSSLESS;
    if (type == MESSAGE_THREAD_END || type == MESSAGE_LEAVING) /* they end spans or loops */
        patience = SR_USE_RESERVE;
    if (!serial || !sr_message_begin(message, &writer, room, patience, SR_AFTER_ALL))
        return false;
    sr_ordering.notice_count++;
    message->slot->last_writer = 0;
    sr_writer_quit_reserve(&writer);
    usual_slot_number = writer.slot_number;
    sr_message_head(message, &writer, type);
    return true;
}

static bool begin(struct sr_message *message, enum message_type type)
{
    return begin_as(message, sr_serial(), type, NOTICE_ROOM);
}

static void add_number(struct sr_message *message, uint64_t number)
{
    message->at = put_varint(message->at, number);
}

static bool end_with_text(struct sr_message *message, const char *text)
{
    message->at = put_text(message->at, text, REEL_MAX_PATH);
    sr_message_commit(message);
    return true;
}

static void add_usage(struct sr_message *message, const struct reel_usage *usage)
{
    add_number(message, (uint64_t)clock_ns(CLOCK_PROCESS_CPUTIME_ID));
    add_number(message, (uint64_t)usage->rss_bytes);
    add_number(message, (uint64_t)usage->anonymous_bytes);
    add_number(message, usage->threads);
}

uint64_t sr_pid_namespace(void)
{
    struct sr_identity *identity = sr_session.identity;
    return identity->pid_namespace = identity->pid_namespace ?: shared_pid_namespace();
}

/* Without /proc, the sign is that no process has the collector's id. A low id proves nothing, as
 * any namespace may have it, and is taken the way that counts no time twice. */
static bool is_in_inner_namespace(uint64_t pid_namespace)
{
    if (pid_namespace)
        return pid_namespace != sr_session.settings.pid_namespace;
    const unsigned scheduler_clock = 2, collector = sr_session.area->collector & FUTEX_TID_MASK;
    struct timespec used;
    return collector <= LOW_PROCESS_IDS ||
           sr_call(SYS_clock_gettime, (clockid_t)(~collector << 3 | scheduler_clock),
                   (long)&used) != 0;
}

static enum tick_use tick_use(void)
{
    if (!sr_session.settings.is_sampled_from_outside)
        return TICKS_FOR_ALL;
    return sr_session.can_take_ticks ? TICKS_FOR_SOME : TICKS_FOR_NONE;
}

static bool notify_process(uint32_t serial, uint64_t pid_namespace)
{
    struct sr_message message;
    if (!begin_as(&message, serial, MESSAGE_PROCESS, NOTICE_ROOM))
        return false;
    add_number(&message, (uint64_t)getpid());
    add_number(&message, (uint64_t)getppid());
    add_number(&message, pid_namespace);
    add_usage(&message, last_serial ? &(struct reel_usage){0} : &usage_at_start);
    add_number(&message, last_serial);
    add_number(&message, tick_use());
    return end_with_text(&message, command_line);
}

void sr_notices_restart(void)
{
    /* Later on, a seccomp filter that was installed past the interposers may forbid opening. */
    read_command_line(0, command_line);
    usage_read("/proc/self", &usage_at_start);
    sr_session.program_key = program_set_key(command_line);
    sr_session.identity->serial = last_serial = 0;
}

uint32_t sr_register_process(void)
{
    struct sr_identity *identity = sr_session.identity;
    if (atomic_exchange(&identity->registering, 1))
        return identity->serial;
    if (!identity->serial) {
        uint64_t pid_namespace = sr_pid_namespace();
        identity->pid = getpid();
        identity->has_other_ids =
            sr_session.settings.is_sampled_from_outside && is_in_inner_namespace(pid_namespace);
        sr_unwind_init(sr_notify_module);
        uint32_t serial = atomic_fetch_add(&sr_session.area->next_serial, 1);
        if (notify_process(serial, pid_namespace))
            identity->serial = last_serial = serial;
    }
    identity->registering = 0;
    return identity->serial;
}

void sr_notify_exit(void)
{
    struct sr_message message;
    if (!begin(&message, MESSAGE_EXIT))
        return;
    add_number(&message, (uint64_t)clock_ns(CLOCK_PROCESS_CPUTIME_ID));
    sr_message_commit(&message);
}

void sr_notify_leaving(void)
{
    struct sr_message message;
    if (begin(&message, MESSAGE_LEAVING))
        sr_message_commit(&message);
}

void sr_notify_thread_time(void)
{
    struct sr_message message;
    if (!begin(&message, MESSAGE_THREAD_TIME))
        return;
    add_number(&message, (uint64_t)gettid());
    add_number(&message, (uint64_t)clock_ns(CLOCK_THREAD_CPUTIME_ID));
    sr_message_commit(&message);
}

static bool notify_of_id(enum message_type type, int id)
{
    struct sr_message message;
    if (!begin(&message, type))
        return false;
    add_number(&message, (uint64_t)id);
    sr_message_commit(&message);
    return true;
}

bool sr_notify_ticks(int tid)
{
    return notify_of_id(MESSAGE_TICKS, tid);
}

bool sr_notify_labels_unknown(uint32_t tid)
{
    return notify_of_id(MESSAGE_LABELS_UNKNOWN, (int)tid);
}

void sr_notify_thread_start(uint32_t tid)
{
    notify_of_id(MESSAGE_THREAD_START, (int)tid);
}

void sr_notify_thread_end(uint32_t tid, int64_t cpu_ns, const char *name)
{
    struct sr_message message;
    if (!begin(&message, MESSAGE_THREAD_END))
        return;
    add_number(&message, tid);
    add_number(&message, (uint64_t)cpu_ns);
    end_with_text(&message, name);
}

void sr_notify_exec(int pid, int64_t began_ns, struct exec_outlook outlook, const char *path)
{
    struct sr_message message;
    if (!begin(&message, MESSAGE_EXEC))
        return;
    add_number(&message, (uint64_t)pid);
    add_number(&message, (uint64_t)(message.time_ns - began_ns));
    add_number(&message, outlook.obstacle);
    add_number(&message, outlook.limit);
    end_with_text(&message, path);
}

void sr_notify_exec_failed(int pid)
{
    notify_of_id(MESSAGE_EXEC_FAILED, pid);
}

bool sr_notify_module(const struct reel_module *module)
{
    sr_python_meet(module);
    struct sr_message message;
    if (!begin(&message, MESSAGE_MODULE))
        return false;
    add_number(&message, module->start);
    add_number(&message, module->end);
    add_number(&message, module->bias);
    add_number(&message, module->file_size);
    add_number(&message, module->file_mtime_ns);
    add_number(&message, module->flags);
    message.at = put_bytes(message.at, module->build_id.bytes, module->build_id.size);
    return end_with_text(&message, module->path);
}

void sr_notify_moved_code(const struct sr_moved *moved, size_t count)
{
    struct sr_message message;
    while (count && begin(&message, MESSAGE_MOVED_CODE)) {
        size_t part = count < MOST_MOVED ? count : MOST_MOVED;
        add_number(&message, part);
        for (struct sr_moved last = {0}; part; part--, count--, last = *moved++) {
            message.at = put_zigzag(message.at, (int64_t)(moved->address - last.address));
            message.at = put_zigzag(message.at, (int64_t)(moved->origin - last.origin));
        }
        sr_message_commit(&message);
    }
}

bool sr_notify_allocator(enum allocator_family family, enum allocator_obstacle obstacle,
                         bool has_own_hooks, const char *function, const char *path)
{
    struct sr_message message;
    if (!begin(&message, MESSAGE_ALLOCATOR))
        return false;
    add_number(&message, family);
    add_number(&message, obstacle);
    add_number(&message, has_own_hooks);
    message.at = put_text(message.at, function, REEL_MAX_NAME);
    return end_with_text(&message, path);
}

void sr_notify_entry_jump(const char *function, const char *path)
{
    struct sr_message message;
    if (!begin_as(&message, sr_serial(), MESSAGE_ENTRY_JUMP, NOTICE_ROOM + REEL_MAX_NAME))
        return;
    message.at = put_text(message.at, function, REEL_MAX_NAME);
    end_with_text(&message, path);
}

bool sr_notify_python_code(uint64_t id, uint64_t generation, const struct python_code *code)
{
    uint32_t room = (3 + 2 * PYTHON_PART_COUNT) * VARINT_ROOM;
    for (int i = 0; i < PYTHON_PART_COUNT; i++)
        room += code->parts[i].size;
    struct sr_message message;
    if (!begin_as(&message, sr_serial(), MESSAGE_PYTHON_CODE, room))
        return false;
    add_number(&message, id);
    add_number(&message, generation);
    add_number(&message, code->first_line);
    for (int i = 0; i < PYTHON_PART_COUNT; i++) {
        const struct python_part_bytes *part = &code->parts[i];
        add_number(&message, part->width);
        message.at = put_bytes(message.at, (const void *)part->address, part->size);
    }
    sr_message_commit(&message);
    return true;
}

bool sr_notify_kind(int kind, const char *name, const char *unit)
{
    struct sr_message message;
    if (!begin(&message, MESSAGE_KIND))
        return false;
    add_number(&message, (uint64_t)kind);
    message.at = put_text(message.at, name, REEL_MAX_NAME);
    return end_with_text(&message, unit);
}

bool sr_notify_mark(const char *name)
{
    struct sr_message message;
    return begin(&message, MESSAGE_MARK) && end_with_text(&message, name);
}
