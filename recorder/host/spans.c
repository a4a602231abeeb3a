/* A span may be entered for every request. So the usual case calls no function, and each rare one
 * is a last call, for which no register has to be saved. */
#include "recorder/host/spans.h"

#include <sys/param.h>

#include "recorder/host/emission.h"
#include "recorder/host/self_recording.h"

#define RARE __attribute__((noinline)) static

/* Relaxed: it rose before the `events` that the caller has acquired. */
HOT uint32_t joined_session(void)
{
    return atomic_load_explicit(&sr_session.joins, memory_order_relaxed);
}

HOT bool is_prepared(const struct sr_thread *thread)
{
    return thread && thread->spans.session == joined_session();
}

/* NULL for a thread that is past its destructors, or has no memory. */
static struct sr_thread *prepare_thread(void)
{
    int saved_errno = errno;
    sr_thread_put(sr_thread_get());
    errno = saved_errno;
    struct sr_thread *thread = sr_tls.thread;
    if (thread && !is_prepared(thread)) {
        thread->spans.depth = thread->spans.lost_level = 0;
        atomic_signal_fence(memory_order_seq_cst);
        thread->spans.session = joined_session();
    }
    return thread;
}

HOT void free_workspace(struct sr_workspace *workspace)
{
    atomic_signal_fence(memory_order_seq_cst);
    workspace->busy = false;
}

/* Claims the small slot whose last message is the writer's. */
HOT bool resume_slot(struct sr_message *message, const struct sr_writer *writer)
{
    const uint32_t most_length = SMALL_SLOT_SIZE - SR_HEAD_ROOM - FIELDS_ROOM - REEL_MAX_NAME;
    uint64_t index = writer->slot_number - UINT64_C(1);
    struct shared_area *area = sr_session.area;
    uint32_t length;
    if (unlikely(index >= SMALL_SLOT_COUNT))
        return false;
    message->slot = area->slots + index;
    if (unlikely(!slot_claim(message->slot, writer->holder, most_length, &length)))
        return false;
    message->data = area->small_data[index];
    message->at = message->data + length;
    if (likely(sr_slot_continues(message->slot, writer, length)))
        return true;
    slot_commit(message->slot, length);
    return false;
}

/* The usual case of `enter` and `begin`, in a fraction of their instructions: nothing has changed
 * since the thread's last message, which was recent. False if that is not so. */
HOT bool begin_quickly(struct sr_message *message, struct sr_thread *thread, enum message_type type)
{
    struct sr_workspace *workspace = thread->workspaces;
    struct sr_writer *writer = &workspace->writer;
    if (unlikely(workspace->busy))
        return false;
    workspace->busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    uint32_t serial = sr_session.identity->serial;
    if (likely(serial) && likely(writer->serial == serial) &&
        likely(writer->thread_version == thread->version) &&
        likely(thread->names_version == sr_names_version) && resume_slot(message, writer)) {
        if (likely(sr_quick_clock_read(&writer->clock, sr_cycles(), &message->time_ns))) {
            message->time_ns = MAX(message->time_ns, writer->last_ns);
            writer->heap_readings_seen = UINT64_MAX;
            sr_message_head(message, writer, type);
            return true;
        }
        sr_message_commit(message);
    }
    free_workspace(workspace);
    return false;
}

/* Copies it as it is measured. One that is too long is left empty. */
HOT uint8_t *put_name(uint8_t *at, const char *name)
{
    enum {
        PIECE = 16
    };
    _Static_assert((REEL_MAX_NAME + 1) % PIECE == 0, "the last piece ends at the limit");
    for (uint8_t *piece = at; piece <= at + REEL_MAX_NAME; piece += PIECE, name += PIECE) {
#pragma GCC unroll 16
        for (int i = 0; i < PIECE; i++)
            if (!(piece[i] = (uint8_t)name[i]))
                return piece + i + 1;
    }
    *at = 0;
    return at + 1;
}

/* False if the name is refused. */
HOT bool commit_enter(struct sr_message *message, uint32_t level, uint64_t id, const char *name)
{
    *message->at = (uint8_t)level;
    __builtin_memcpy(message->at + 1, &id, sizeof id);
    uint8_t *copy = message->at + 1 + sizeof id;
    message->at = put_name(copy, name);
    sr_message_commit(message);
    return message->at > copy + 1;
}

HOT void commit_leave(struct sr_message *message, uint32_t level)
{
    *message->at++ = (uint8_t)level;
    sr_message_commit(message);
}

RARE void emit_enter(const char *name, uint64_t id, uint32_t level)
{
    struct emission emission;
    bool recorded = enter(&emission) && begin(&emission, MESSAGE_SPAN_ENTER, SR_WAIT_IF_LOSSLESS);
    if (recorded && commit_enter(&emission.message, level, id, name))
        sr_tls.thread->spans.told_as[level] = emission.workspace->writer.serial;
    else if (recorded)
        sr_count_loss(LOSS_CALLS_REFUSED);
    leave(&emission, recorded, LOSS_SPANS_DROPPED);
}

/* A span that is refused or dropped still takes its level, so that its leave ends no other. The
 * level is taken first, for a signal handler's spans to go inside. */
HOT void enter_span(struct sr_thread *thread, const char *name, uint64_t id)
{
    struct sr_spans *spans = &thread->spans;
    uint32_t level = spans->depth;
    if (unlikely(level >= MAX_SPAN_DEPTH)) {
        spans->depth = level + (level < UINT32_MAX);
        sr_count_loss(LOSS_SPANS_TOO_DEEP);
        return;
    }
    spans->depth = level + 1;
    spans->told_as[level] = 0;
    struct sr_message message;
    if (unlikely(!name)) {
        sr_count_loss(LOSS_CALLS_REFUSED);
    } else if (unlikely(!begin_quickly(&message, thread, MESSAGE_SPAN_ENTER))) {
        emit_enter(name, id, level);
    } else if (likely(commit_enter(&message, level, id, name))) {
        spans->told_as[level] = thread->workspaces->writer.serial;
        free_workspace(thread->workspaces);
    } else {
        free_workspace(thread->workspaces);
        sr_count_loss(LOSS_CALLS_REFUSED);
    }
}

RARE void enter_first_span(const char *name, uint64_t id)
{
    struct sr_thread *thread = prepare_thread();
    if (thread)
        enter_span(thread, name, id);
    else
        sr_count_loss(LOSS_SPANS_DROPPED);
}

void sr_span_enter(const char *name, uint64_t id)
{
    if (likely(is_prepared(sr_tls.thread)))
        enter_span(sr_tls.thread, name, id);
    else
        enter_first_span(name, id);
}

HOT void give_up_level(struct sr_spans *spans, uint32_t level)
{
    atomic_signal_fence(memory_order_seq_cst);
    spans->depth = level;
}

/* Losing it would leave the thread in the span, perhaps through a long sleep. So it may use the
 * reserve; and failing that, the thread's next message makes up for it. */
RARE void emit_leave(struct sr_spans *spans, uint32_t level)
{
    struct emission emission;
    bool recorded = enter(&emission) && begin(&emission, MESSAGE_SPAN_LEAVE, SR_USE_RESERVE);
    if (likely(recorded)) {
        commit_leave(&emission.message, level);
        sr_writer_quit_reserve(&emission.workspace->writer);
    } else {
        spans->lost_level = level + 1;
        sr_tls.thread->version++;
    }
    leave(&emission, recorded, LOSS_SPANS_DROPPED);
    give_up_level(spans, level);
}

/* A program that records itself may have started to inside the span. */
RARE void leave_no_span(void)
{
    if (prepare_thread() && !sr_self_is_recording())
        sr_count_loss(LOSS_CALLS_REFUSED);
}

void sr_span_leave(void)
{
    struct sr_thread *thread = sr_tls.thread;
    if (unlikely(!is_prepared(thread) || !thread->spans.depth)) {
        leave_no_span();
        return;
    }
    struct sr_spans *spans = &thread->spans;
    uint32_t level = spans->depth - 1;
    struct sr_message message;
    /* A forked child is in none of its parent's spans, and has another serial. */
    if (unlikely(level >= MAX_SPAN_DEPTH || !spans->told_as[level] ||
                 spans->told_as[level] != sr_session.identity->serial)) {
        give_up_level(spans, level);
    } else if (likely(begin_quickly(&message, thread, MESSAGE_SPAN_LEAVE))) {
        commit_leave(&message, level);
        free_workspace(thread->workspaces);
        give_up_level(spans, level);
    } else {
        emit_leave(spans, level);
    }
}
