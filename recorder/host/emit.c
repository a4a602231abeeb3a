#include "recorder/host/emit.h"

#include <errno.h>
#include <stackreel.h>

#include "recorder/host/message.h"
#include "recorder/host/notices.h"

#define HOT static inline __attribute__((always_inline))

#define FIELDS_ROOM (5 * VARINT_ROOM)

/* How stale a thread's name may be where renaming is not interposed. */
#define NAME_LIFE_NS (10 * MILLISECOND)

struct emission {
    struct sr_thread *thread;
    struct sr_workspace *workspace;
    struct sr_trace trace;
    struct sr_message message;
    int saved_errno;
};

static bool set_up_workspace(struct sr_thread *thread, struct sr_workspace *workspace,
                             uint32_t serial)
{
    sr_thread_refresh(thread, serial);
    if (workspace->writer.serial == serial)
        return true;
    if (!sr_workspace_prepare(workspace))
        return false;
    /* A new thread goes on in its predecessor's slot; a forked child leaves its parent's. */
    uint32_t slot_number = workspace->writer.serial ? 0 : workspace->writer.slot_number;
    workspace->writer =
        (struct sr_writer){.serial = serial, .tid = thread->tid, .slot_number = slot_number};
    return true;
}

HOT bool enter_workspace(struct emission *emission, struct sr_workspace *workspace)
{
    struct sr_thread *thread = emission->thread;
    emission->workspace = workspace;
    workspace->busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    uint32_t serial = sr_serial();
    if (unlikely(workspace->writer.serial != serial || !serial ||
                 thread->names_version != sr_names_version) &&
        !(serial && set_up_workspace(thread, workspace, serial)))
        return false;
    emission->trace =
        (struct sr_trace){.frames = workspace->frames, .capacity = workspace->capacity};
    return true;
}

HOT bool enter(struct emission *emission)
{
    emission->saved_errno = errno;
    emission->workspace = NULL;
    emission->thread = sr_thread_get();
    if (unlikely(!emission->thread))
        return false;
    for (int i = 0; i < SR_EVENT_WORKSPACES; i++)
        if (likely(!emission->thread->workspaces[i].busy))
            return enter_workspace(emission, &emission->thread->workspaces[i]);
    return false;
}

HOT bool lacks_memory(const struct emission *emission)
{
    return !emission->thread ||
           (emission->workspace && !emission->workspace->walker && sr_session.identity->serial);
}

HOT bool leave(struct emission *emission, bool recorded, enum program_loss loss)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (likely(emission->workspace))
        emission->workspace->busy = false;
    sr_thread_put(emission->thread);
    if (unlikely(!recorded) && !sr_tls.is_collector)
        sr_count_loss(loss == LOSS_EVENTS_DROPPED && lacks_memory(emission) ? LOSS_NO_MEMORY
                                                                            : loss);
    errno = emission->saved_errno;
    return recorded;
}

HOT uint32_t labels_size(const struct sr_labels *labels, uint8_t copy)
{
    return labels->session == sr_session.number ? labels->size[copy] : 0;
}

/* Returns whether the name has changed, and the thread's version with it. */
static bool read_name_if_stale(struct sr_thread *thread, int64_t now_ns)
{
    if (now_ns - thread->name_read_ns < NAME_LIFE_NS)
        return false;
    thread->name_read_ns = now_ns;
    return sr_thread_refresh(thread, thread->serial);
}

HOT enum sr_order order_of(enum message_type type)
{
    if (type == MESSAGE_ALLOC || type == MESSAGE_FREE)
        return SR_AFTER_HEAP;
    return type == MESSAGE_EVENT || type == MESSAGE_LABELS ? SR_AFTER_NOTICES : SR_AFTER_ALL;
}

/* False, with nothing written, if a signal handler has changed the labels since `version`. */
static bool write_thread(struct emission *emission, uint32_t version, const uint8_t *labels,
                         uint32_t labels_size)
{
    struct sr_writer *writer = &emission->workspace->writer;
    struct sr_message *message = &emission->message;
    uint8_t *start = message->at;
    int64_t last_ns = writer->last_ns;
    writer->thread_version = version;
    sr_message_head(message, writer, MESSAGE_THREAD);
    message->at = put_text(message->at, emission->thread->name, THREAD_NAME_SIZE - 1);
    message->at = put_bytes(message->at, labels, labels_size);
    atomic_signal_fence(memory_order_seq_cst);
    if (emission->thread->version == version)
        return true;
    message->at = start;
    writer->last_ns = last_ns;
    writer->cycles = 0; /* that time is too old to be shared */
    return false;
}

/* Begins an event's message, after the thread's name and labels if the collector lacks them. */
HOT bool begin(struct emission *emission, enum message_type type, enum sr_patience patience)
{
    struct sr_thread *thread = emission->thread;
    struct sr_writer *writer = &emission->workspace->writer;
    struct sr_message *message = &emission->message;
    for (;;) {
        uint32_t version = thread->version;
        uint8_t copy = thread->labels.current;
        uint32_t labels = labels_size(&thread->labels, copy);
        uint32_t room = FIELDS_ROOM + emission->trace.depth * FRAME_ROOM + THREAD_NAME_SIZE +
                        VARINT_ROOM + labels;
        if (unlikely(!sr_message_begin(message, writer, room, patience, order_of(type))))
            return false;
        if (unlikely(!sr_session.interposed))
            version += read_name_if_stale(thread, message->time_ns);
        if (likely(message->continues && writer->thread_version == version) ||
            write_thread(emission, version, thread->labels.coded[copy], labels))
            break;
        sr_message_commit(message);
    }
    sr_message_head(message, writer, type);
    return true;
}

HOT uint32_t count_shared_frames(const struct sr_trace *trace, const uint64_t *last,
                                 uint32_t last_depth)
{
    const uint64_t *root = trace->frames + trace->depth, *last_root = last + last_depth;
    uint32_t most = trace->depth < last_depth ? trace->depth : last_depth, shared = 0;
    for (; shared + 4 <= most; shared += 4, root -= 4, last_root -= 4)
        if ((root[-1] ^ last_root[-1]) | (root[-2] ^ last_root[-2]) | (root[-3] ^ last_root[-3]) |
            (root[-4] ^ last_root[-4]))
            break;
    while (shared < most && *--root == *--last_root)
        shared++;
    return shared;
}

HOT void commit_with_stack(struct emission *emission, uint8_t *at)
{
    struct sr_workspace *workspace = emission->workspace;
    const struct sr_trace *trace = &emission->trace;
    uint32_t shared =
        count_shared_frames(trace, workspace->last_frames, workspace->writer.last_depth);
    uint32_t fresh = trace->depth - shared;
    at = put_varint(put_varint(at, shared << 2 | trace->ending), fresh);
    uint64_t previous = 0;
    for (const uint64_t *frame = trace->frames, *end = frame + fresh; frame < end; frame++) {
        int64_t difference = (int64_t)(*frame - previous);
        int32_t step = (int32_t)difference;
        previous = *frame;
        if (likely(step == difference && step != FRAME_ESCAPE))
            at = put_raw(at, &step, sizeof step);
        else
            at = put_raw(put_raw(at, &(int32_t){FRAME_ESCAPE}, sizeof step), frame, sizeof *frame);
    }
    emission->message.at = at;
    sr_message_commit(&emission->message);

    workspace->writer.last_depth = trace->depth;
    workspace->last_ending = trace->ending;
    workspace->frames = workspace->last_frames;
    workspace->last_frames = trace->frames;
}

/* An event takes a later workspace only inside a signal handler. If its whole stack shows no
 * signal, a handler has left the earlier workspaces' events by longjmp. */
static void free_abandoned_workspaces(const struct emission *emission)
{
    const struct sr_trace *trace = &emission->trace;
    for (uint32_t i = 0; i < trace->depth; i++)
        if (trace->frames[i] & SR_FRAME_EXACT)
            return;
    if (trace->ending != REEL_ENDING_ROOT)
        return;
    for (struct sr_workspace *workspace = emission->thread->workspaces;
         workspace < emission->workspace; workspace++) {
        sr_writer_abandon(&workspace->writer);
        atomic_signal_fence(memory_order_seq_cst);
        workspace->busy = false;
    }
}

HOT bool unwind(struct emission *emission, const struct sr_caller *caller)
{
    if (!enter(emission))
        return false;
    sr_unwind_caller(emission->workspace->walker, caller, &emission->trace);
    if (unlikely(emission->workspace != emission->thread->workspaces))
        free_abandoned_workspaces(emission);
    return true;
}

HOT bool write_event(struct emission *emission, int kind, int64_t value, unsigned skip)
{
    if (!begin(emission, MESSAGE_EVENT, SR_WAIT_IF_LOSSLESS))
        return false;
    uint8_t *at = put_varint(emission->message.at, (uint64_t)kind);
    commit_with_stack(emission, put_varint(put_zigzag(at, value), skip));
    return true;
}

void sr_emit_event(const struct sr_caller *caller, int kind, int64_t value, unsigned skip)
{
    struct emission emission;
    bool recorded = unwind(&emission, caller) && write_event(&emission, kind, value, skip);
    leave(&emission, recorded, LOSS_EVENTS_DROPPED);
}

void sr_emit_event_pcs(int kind, int64_t value, unsigned skip, const uintptr_t *pcs, size_t count,
                       unsigned flags)
{
    struct emission emission;
    bool recorded = enter(&emission);
    if (recorded) {
        struct sr_trace *trace = &emission.trace;
        trace->depth = count < trace->capacity ? (uint32_t)count : trace->capacity;
        trace->ending = trace->depth < count || (flags & STACKREEL_STACK_IS_CUT) ? REEL_ENDING_DEPTH
                                                                                 : REEL_ENDING_ROOT;
        for (uint32_t i = 0; i < trace->depth; i++)
            trace->frames[i] = pcs[i] & SR_FRAME_ADDRESS;
        if (trace->depth && (flags & STACKREEL_LEAF_IS_EXACT))
            trace->frames[0] |= SR_FRAME_EXACT;
        sr_unwind_adopt(emission.workspace->walker, trace);
        recorded = write_event(&emission, kind, value, skip);
    }
    leave(&emission, recorded, LOSS_EVENTS_DROPPED);
}

bool sr_emit_alloc(const struct sr_caller *caller, const void *block, size_t size)
{
    struct emission emission;
    bool recorded =
        unwind(&emission, caller) && begin(&emission, MESSAGE_ALLOC, SR_WAIT_IF_LOSSLESS);
    if (recorded)
        commit_with_stack(&emission,
                          put_raw(put_varint(emission.message.at, size), &block, sizeof block));
    return leave(&emission, recorded, LOSS_EVENTS_DROPPED);
}

HOT uint64_t age(const struct emission *emission, int64_t since_ns)
{
    int64_t time_ns = emission->message.time_ns;
    return since_ns && since_ns < time_ns ? (uint64_t)(time_ns - since_ns) : 0;
}

void sr_emit_free(uintptr_t block, int64_t since_ns)
{
    struct emission emission;
    bool recorded = enter(&emission) && begin(&emission, MESSAGE_FREE, SR_WAIT_IF_LOSSLESS);
    if (recorded) {
        uint8_t *at = put_raw(emission.message.at, &block, sizeof block);
        emission.message.at = put_varint(at, age(&emission, since_ns));
        sr_message_commit(&emission.message);
    }
    leave(&emission, recorded, LOSS_FREES_DROPPED);
}

bool sr_emit_wait_begin(const struct sr_caller *caller, enum wait_kind kind, bool is_guess,
                        int64_t since_ns)
{
    struct emission emission;
    bool recorded =
        unwind(&emission, caller) && begin(&emission, MESSAGE_WAIT_BEGIN, SR_WAIT_IF_LOSSLESS);
    if (recorded) {
        /* The analyzer knows a guess by its leaf, which is exact: the call's last byte. */
        if (is_guess && emission.trace.depth)
            emission.trace.frames[0] = (emission.trace.frames[0] - 1) | SR_FRAME_EXACT;
        uint8_t *at = put_varint(emission.message.at, kind);
        commit_with_stack(&emission, put_varint(at, age(&emission, since_ns)));
        emission.thread->wait.frame = caller->pc;
        emission.thread->wait.number++;
    }
    return leave(&emission, recorded, LOSS_EVENTS_DROPPED);
}

HOT bool write_wait_end(struct emission *emission, enum sr_patience patience)
{
    struct sr_wait *wait = &emission->thread->wait;
    wait->frame = 0;
    wait->number++;
    if (!begin(emission, MESSAGE_WAIT_END, patience)) {
        wait->interrupted_ns = 0;
        return false;
    }
    sr_message_commit(&emission->message);
    wait->interrupted_ns = emission->message.time_ns;
    return true;
}

void sr_emit_wait_end(void)
{
    if (!sr_records(SR_RECORDING))
        return;
    struct emission emission;
    bool recorded = enter(&emission) && write_wait_end(&emission, SR_WAIT_IF_LOSSLESS);
    leave(&emission, recorded, LOSS_EVENTS_DROPPED);
}

void sr_emit_labels(void)
{
    struct emission emission;
    bool recorded = enter(&emission) && begin(&emission, MESSAGE_LABELS, SR_WAIT_IF_LOSSLESS);
    if (recorded)
        sr_message_commit(&emission.message);
    leave(&emission, recorded, LOSS_EVENTS_DROPPED);
}

/* A whole stack without the caller of an open wait shows that longjmp has left it. */
static bool has_left(const struct sr_trace *trace, uintptr_t wait_frame)
{
    for (uint32_t i = 0; i < trace->depth; i++)
        if ((trace->frames[i] & SR_FRAME_ADDRESS) == wait_frame)
            return false;
    return trace->ending == REEL_ENDING_ROOT;
}

static bool trace_sample(struct emission *emission, const ucontext_t *context)
{
    struct sr_workspace *workspace = emission->workspace;
    struct sr_trace *trace = &emission->trace;
    if (!context) {
        trace->depth = workspace->writer.last_depth;
        trace->ending = workspace->last_ending;
        memcpy(trace->frames, workspace->last_frames, trace->depth * sizeof *trace->frames);
        return trace->depth;
    }
    sr_unwind_signal(workspace->walker, context, trace);
    uintptr_t wait_frame = emission->thread->wait.frame;
    if (wait_frame && has_left(trace, wait_frame))
        write_wait_end(emission, SR_NEVER_WAIT);
    return true;
}

bool sr_emit_sample(struct sr_thread *thread, const ucontext_t *context, int64_t cpu_ns)
{
    struct emission emission = {.thread = thread};
    bool recorded = enter_workspace(&emission, &thread->tick_workspace) &&
                    trace_sample(&emission, context) &&
                    begin(&emission, MESSAGE_SAMPLE, SR_NEVER_WAIT);
    if (recorded)
        commit_with_stack(&emission, put_varint(emission.message.at, (uint64_t)cpu_ns));
    atomic_signal_fence(memory_order_seq_cst);
    thread->tick_workspace.busy = false;
    return recorded;
}
