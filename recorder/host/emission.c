#include "recorder/host/emission.h"

bool sr_set_up_workspace(struct sr_thread *thread, struct sr_workspace *workspace, uint32_t serial)
{
    sr_thread_refresh(thread, serial);
    if (workspace->writer.serial == serial)
        return true;
    if (!sr_workspace_prepare(workspace))
        return false;
    /* A new thread goes on in its predecessor's slot; a forked child leaves its parent's. */
    uint32_t slot_number = workspace->writer.serial ? 0 : workspace->writer.slot_number;
    workspace->writer = (struct sr_writer){.tag = slot_tag(thread->number),
                                           .serial = serial,
                                           .tid = thread->tid,
                                           .slot_number = slot_number};
    return true;
}

static void make_up_for_lost_leave(struct emission *emission)
{
    struct sr_spans *spans = &emission->thread->spans;
    if (!spans->lost_level)
        return;
    sr_message_head(&emission->message, &emission->workspace->writer, MESSAGE_SPAN_LOST);
    emission->message.at = put_varint(emission->message.at, spans->lost_level - 1);
    spans->lost_level = 0;
}

/* False, with nothing written, if a signal handler has changed the labels since `version`. */
bool sr_write_thread(struct emission *emission, uint32_t version, const uint8_t *labels,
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
    if (emission->thread->version == version) {
        make_up_for_lost_leave(emission);
        return true;
    }
    message->at = start;
    writer->last_ns = last_ns;
    writer->cycles = 0; /* that time is too old to be shared */
    return false;
}

/* An event takes a later workspace only inside a signal handler. If its whole stack shows no
 * signal, a handler has left the earlier workspaces' events by longjmp. */
void sr_free_abandoned_workspaces(const struct emission *emission)
{
    const struct sr_trace *trace = &emission->trace;
    if (sr_trace_has_signal(trace) || trace->ending != REEL_ENDING_ROOT)
        return;
    for (struct sr_workspace *workspace = emission->thread->workspaces;
         workspace < emission->workspace; workspace++) {
        sr_writer_abandon(&workspace->writer, emission->workspace->writer.serial);
        atomic_signal_fence(memory_order_seq_cst);
        workspace->busy = false;
    }
}

void sr_complete_for_python(struct emission *emission, const struct sr_caller *caller,
                            const ucontext_t *context, uint64_t awaited)
{
    struct sr_workspace *workspace = emission->workspace;
    struct sr_trace *trace = &emission->trace;
    if (!trace->stack_pointers) { /* this walk is its first since the interpreter was met */
        if (!sr_python_prepare(workspace))
            return;
        trace->stack_pointers = workspace->stack_pointers;
        if (caller)
            sr_unwind_caller(workspace->walker, caller, trace);
        else
            sr_unwind_signal(workspace->walker, context, trace);
    }
    sr_python_add_frames(workspace, trace, awaited);
}
