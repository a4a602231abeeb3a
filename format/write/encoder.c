#include "format/write/encoder.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/secrets.h"
#include "common/varint.h"

/* Upper bounds on sizes, for reserving room once for a whole record. */
enum {
    HEAD_ROOM = 1 + 2 * VARINT_ROOM,
    FIELDS_ROOM = 12 * VARINT_ROOM, /* the numbers of any record, and its texts' lengths */
    NAME_ROOM = REEL_MAX_NAME + 2,
    FRAME_ROOM = 2 * VARINT_ROOM,
};

void reel_encoder_deinit(struct reel_encoder *encoder)
{
    free(encoder->bytes.items);
    free(encoder->root_hashes.items);
    reel_table_deinit(&encoder->roots);
}

static inline uint8_t *put_time(struct reel_encoder *encoder, uint8_t *at, int64_t time_ns)
{
    int64_t previous = encoder->state.time_ns;
    encoder->state.time_ns = reel_clamp_time(time_ns);
    return put_zigzag(at, encoder->state.time_ns - previous);
}

/* Returns the place for the fields, behind the one byte that most heads take; or NULL. */
static inline uint8_t *begin_record(struct reel_encoder *encoder, size_t extra_room)
{
    size_t wanted = encoder->bytes.count + HEAD_ROOM + FIELDS_ROOM + extra_room;
    if (reel_array_reserve(&encoder->bytes, wanted))
        return encoder->bytes.items + encoder->bytes.count + 1;
    encoder->failed = true;
    return NULL;
}

static size_t put_long_head(uint8_t *record, enum reel_record_type type, size_t size)
{
    unsigned type_bits = (unsigned)type <= REEL_LAST_SHORT_TYPE ? type : REEL_TYPE_FOLLOWS;
    size_t size_bits = size < REEL_SIZE_FOLLOWS ? size : REEL_SIZE_FOLLOWS;
    uint8_t head[HEAD_ROOM] = {(uint8_t)(type_bits << REEL_TYPE_SHIFT | size_bits)};
    uint8_t *at = head + 1;
    if (type_bits == REEL_TYPE_FOLLOWS)
        at = put_varint(at, type);
    if (size_bits == REEL_SIZE_FOLLOWS)
        at = put_varint(at, size);
    size_t head_size = (size_t)(at - head);
    memmove(record + head_size, record + 1, size);
    memcpy(record, head, head_size);
    return head_size;
}

static inline void end_record(struct reel_encoder *encoder, enum reel_record_type type,
                              const uint8_t *end)
{
    uint8_t *record = encoder->bytes.items + encoder->bytes.count;
    size_t size = (size_t)(end - record) - 1, head_size = 1;
    if ((unsigned)type <= REEL_LAST_SHORT_TYPE && size < REEL_SIZE_FOLLOWS)
        *record = (uint8_t)((size_t)type << REEL_TYPE_SHIFT | size);
    else
        head_size = put_long_head(record, type, size);
    encoder->bytes.count += head_size + size;
}

static inline bool is_defined(const struct reel_encoder *encoder, const struct reel_object *object)
{
    return object->chunk == encoder->chunk;
}

static void give_number(const struct reel_encoder *encoder, struct reel_object *object,
                        uint32_t *count)
{
    object->chunk = encoder->chunk;
    object->number = ++*count;
}

void reel_encode_number(struct reel_encoder *encoder, enum reel_record_type type, uint64_t number)
{
    uint8_t *at = begin_record(encoder, 0);
    if (at)
        end_record(encoder, type, put_varint(at, number));
}

/* A command line or a title. It may have come from any process that was recorded. */
static uint8_t *put_command(uint8_t *at, const char *text, size_t limit)
{
    char copy[REEL_MAX_PATH + 2];
    *put_raw((uint8_t *)copy, text, strnlen(text, sizeof copy - 1)) = '\0';
    hide_passwords_in_command(copy);
    return put_text(at, copy, limit);
}

void reel_encode_chunk(struct reel_encoder *encoder, const struct reel_recording *recording,
                       int64_t from_ns)
{
    encoder->chunk++;
    memset(&encoder->state, 0, sizeof encoder->state);
    reel_table_deinit(&encoder->roots);
    uint8_t *at = begin_record(encoder, 2 * NAME_ROOM + REEL_MAX_PATH);
    if (!at)
        return;
    at = put_varint(at, (uint64_t)reel_clamp_time(from_ns));
    at = put_zigzag(at, recording->start_unix_ns);
    at = put_text(at, recording->host, REEL_MAX_NAME);
    at = put_command(at, recording->command, REEL_MAX_PATH);
    const char *processor = machine_name(recording->machine) ?: "";
    end_record(encoder, REEL_RECORD_CHUNK, put_text(at, processor, strlen(processor)));
    if (encoder->next_id > 1)
        reel_encode_number(encoder, REEL_RECORD_NEXT_ID, encoder->next_id);
}

void reel_encode_kind(struct reel_encoder *encoder, struct reel_kind *kind)
{
    if (is_defined(encoder, &kind->object))
        return;
    uint8_t *at = begin_record(encoder, (size_t)3 * NAME_ROOM);
    if (!at)
        return;
    at = put_varint(at, kind->sampling);
    at = put_varint(at, kind->period);
    at = put_text(at, kind->name, REEL_MAX_NAME);
    at = put_text(at, kind->unit, REEL_MAX_NAME);
    if (kind->sampling == REEL_SAMPLING_WALL)
        at = put_text(put_varint(at, kind->state), kind->reason, REEL_MAX_NAME);
    end_record(encoder, REEL_RECORD_KIND, at);
    give_number(encoder, &kind->object, &encoder->state.kinds);
}

void reel_encode_process(struct reel_encoder *encoder, struct reel_process *process)
{
    uint8_t *at = begin_record(encoder, REEL_MAX_PATH);
    if (!at)
        return;
    at = put_varint(at, process->serial);
    at = put_varint(at, process->pid);
    at = put_varint(at, process->parent_pid);
    at = put_varint(at, (uint64_t)reel_clamp_time(process->start_ns));
    at = put_varint(at, process->end_ns < 0 ? 0 : (uint64_t)reel_clamp_time(process->end_ns) + 1);
    end_record(encoder, REEL_RECORD_PROCESS, put_command(at, process->command, REEL_MAX_PATH));
    give_number(encoder, &process->object, &encoder->state.processes);
}

static void define_thread(struct reel_encoder *encoder, struct reel_thread *thread)
{
    if (!is_defined(encoder, &thread->process->object))
        reel_encode_process(encoder, thread->process);
    size_t count = thread->label_count < REEL_MAX_LABELS ? thread->label_count : REEL_MAX_LABELS;
    uint8_t *at = begin_record(encoder, (1 + 2 * count) * NAME_ROOM);
    if (!at)
        return;
    at = put_varint(at, thread->process->object.number);
    at = put_varint(at, thread->tid);
    at = put_text(at, thread->name, REEL_MAX_NAME);
    at = put_varint(at, count);
    for (size_t i = 0; i < count; i++) {
        at = put_text(at, thread->labels[i].key, REEL_MAX_NAME);
        at = put_text(at, thread->labels[i].value, REEL_MAX_NAME);
    }
    end_record(encoder, REEL_RECORD_THREAD, at);
    give_number(encoder, &thread->object, &encoder->state.threads);
}

static void define_module(struct reel_encoder *encoder, struct reel_module *module)
{
    uint8_t *at =
        begin_record(encoder, BUILD_ID_MAX_SIZE + 2 * REEL_MAX_PATH + module->line_table_size);
    if (!at)
        return;
    at = put_varint(at, module->start);
    at = put_varint(at, module->end - module->start);
    at = put_varint(at, module->start - module->bias);
    at = put_varint(at, module->flags);
    at = put_varint(at, module->file_size);
    at = put_varint(at, module->file_mtime_ns);
    at = put_bytes(at, module->build_id.bytes, module->build_id.size);
    at = put_text(at, module->path, REEL_MAX_PATH);
    if (*module->symbol || (module->flags & REEL_MODULE_PYTHON))
        at = put_text(at, module->symbol, REEL_MAX_PATH);
    if (module->flags & REEL_MODULE_PYTHON)
        at = put_bytes(put_varint(at, module->first_line), module->line_table,
                       MIN(module->line_table_size, encoder->max_line_table));
    end_record(encoder, REEL_RECORD_MODULE, at);
    give_number(encoder, &module->object, &encoder->state.modules);
}

static uint8_t *put_frame(struct reel_encoder *encoder, uint8_t *at, struct reel_frame *frame)
{
    if (is_defined(encoder, &frame->object))
        return put_varint(at, (uint64_t)frame->object.number << 1);
    give_number(encoder, &frame->object, &encoder->state.frames);
    const struct reel_module *module = frame->module;
    uint64_t module_number = module ? module->object.number : 0;
    at = put_varint(at, module_number << 2 | (uint64_t)frame->exact << 1 | 1);
    return put_varint(at, frame->pc - (module ? module->start : 0));
}

struct base {
    uint32_t number; /* of a stack in this chunk, or 0 */
    uint32_t shared; /* how many frames from the root on it has in common with the new one */
};

/* Finds the stack that shares the longest run of frames, and offers the new one for longer runs. */
static struct base choose_base(struct reel_encoder *encoder, const struct reel_stack *stack)
{
    struct base base = {0};
    if (!reel_array_reserve(&encoder->root_hashes, stack->depth)) {
        encoder->failed = true;
        return base;
    }
    uint64_t *hashes = encoder->root_hashes.items, hash = 0;
    for (uint32_t i = stack->depth; i-- > 0;) {
        hash = ((hash << 23 | hash >> 41) + (uintptr_t)stack->frames[i]) * 0x9e3779b97f4a7c15u;
        hashes[i] = hash;
    }
    for (uint32_t fresh = 0; fresh < stack->depth; fresh++) {
        uint32_t shared = stack->depth - fresh;
        hash = reel_hash_word(hashes[fresh]);
        const struct reel_stack *other = (const void *)reel_table_find(&encoder->roots, hash);
        if (!other)
            encoder->failed |= !reel_table_add(&encoder->roots, hash, (uintptr_t)stack);
        else if (other != stack && other->depth >= shared &&
                 memcmp(other->frames + (other->depth - shared), stack->frames + fresh,
                        shared * sizeof *stack->frames) == 0)
            return (struct base){other->object.number, shared};
    }
    return base;
}

static void define_stack(struct reel_encoder *encoder, struct reel_stack *stack)
{
    bool cut = stack->depth > encoder->max_depth;
    struct base base = cut ? (struct base){0} : choose_base(encoder, stack);
    uint32_t fresh = cut ? encoder->max_depth : stack->depth - base.shared;
    for (uint32_t i = 0; i < fresh; i++) {
        struct reel_module *module = stack->frames[i]->module;
        if (module && !is_defined(encoder, &module->object))
            define_module(encoder, module);
    }
    uint8_t *at = begin_record(encoder, (size_t)fresh * FRAME_ROOM);
    if (!at)
        return;
    at = put_varint(at, base.number);
    at = put_varint(at, base.shared);
    at = put_varint(at, (uint64_t)fresh << 2 | (cut ? REEL_ENDING_DEPTH : stack->ending & 3));
    for (uint32_t i = fresh; i-- > 0;)
        at = put_frame(encoder, at, stack->frames[i]);
    end_record(encoder, REEL_RECORD_STACK, at);
    give_number(encoder, &stack->object, &encoder->state.stacks);
}

/* Begins a record with the fields that all events have. */
static uint8_t *begin_event(struct reel_encoder *encoder, const struct reel_event *event)
{
    if (!is_defined(encoder, &event->kind->object))
        reel_encode_kind(encoder, event->kind);
    if (!is_defined(encoder, &event->thread->object))
        define_thread(encoder, event->thread);
    if (!is_defined(encoder, &event->stack->object))
        define_stack(encoder, event->stack);
    uint8_t *at = begin_record(encoder, 0);
    if (!at)
        return NULL;

    uint32_t kind = event->kind->object.number, thread = event->thread->object.number;
    bool switches = kind != encoder->state.kind || thread != encoder->state.thread ||
                    event->skip != encoder->state.skip;
    uint64_t stack = event->stack->object.number;
    at = put_varint(at, (stack == encoder->state.stacks ? 0 : stack << 1) | switches);
    if (switches) {
        at = put_varint(at, encoder->state.kind = kind);
        at = put_varint(at, encoder->state.thread = thread);
        at = put_varint(at, encoder->state.skip = event->skip);
    }
    at = put_time(encoder, at, event->time_ns);
    /* Only a program's own values may be negative; the others are sizes and durations. */
    int64_t value = event->kind->sampling ? reel_clamp_time(event->value) : event->value;
    return put_zigzag(at, (int64_t)((uint64_t)value - reel_usual_value(event->kind)));
}

static inline uint8_t *put_change(uint8_t *at, uint64_t *last, uint64_t next)
{
    int64_t change = (int64_t)(next - *last);
    *last = next;
    return put_zigzag(at, change);
}

void reel_encode_event(struct reel_encoder *encoder, const struct reel_event *event)
{
    bool allocates = reel_kind_has_blocks(event->kind);
    bool open = event->flags & REEL_EVENT_OPEN;
    if (allocates && event->id > encoder->next_id)
        reel_encode_number(encoder, REEL_RECORD_NEXT_ID, encoder->next_id = event->id);
    uint8_t *at = begin_event(encoder, event);
    if (!at)
        return;
    enum reel_record_type type = REEL_RECORD_EVENT;
    if (allocates) {
        encoder->next_id++;
        type = REEL_RECORD_ALLOC;
    } else if (reel_kind_lasts(event->kind) && (event->id || open)) {
        at = put_varint(put_varint(at, event->id), open);
        type = REEL_RECORD_WAIT;
    }
    if (event->stretch)
        at = put_change(at, &encoder->state.stretch_serial, event->stretch);
    end_record(encoder, type, at);
}

void reel_encode_stretch(struct reel_encoder *encoder, const struct reel_stretch *stretch)
{
    if (!is_defined(encoder, &stretch->thread->object))
        define_thread(encoder, stretch->thread);
    uint8_t *at = begin_record(encoder, NAME_ROOM);
    if (!at)
        return;
    at = put_varint(at, (uint64_t)stretch->thread->object.number << 2 | (stretch->flags & 3));
    at = put_time(encoder, at, stretch->start_ns);
    at = put_varint(at, (uint64_t)reel_clamp_time(stretch->duration_ns));
    if (!(stretch->flags & REEL_STRETCH_STALL)) {
        uint64_t parent = stretch->parent_serial;
        at = put_change(at, &encoder->state.stretch_serial, stretch->serial);
        at = put_varint(at, parent ? stretch->serial - parent : 0);
        at = put_change(at, &encoder->state.span_id, stretch->id);
        if (strcmp(stretch->name, encoder->state.span_name) != 0) {
            at = put_text(at, stretch->name, REEL_MAX_NAME);
            size_t size = strnlen(stretch->name, REEL_MAX_NAME);
            *(char *)mempcpy(encoder->state.span_name, stretch->name, size) = '\0';
        }
    }
    end_record(encoder, REEL_RECORD_STRETCH, at);
}

void reel_encode_carry(struct reel_encoder *encoder, const struct reel_event *event,
                       int64_t free_ns)
{
    uint8_t *at = begin_event(encoder, event);
    if (!at)
        return;
    at = put_zigzag(at, (int64_t)(event->id - encoder->state.carried_id));
    encoder->state.carried_id = event->id;
    int64_t lifetime = reel_clamp_time(reel_clamp_time(free_ns) - encoder->state.time_ns);
    at = put_varint(at, free_ns < 0 ? 0 : (uint64_t)lifetime + 1);
    end_record(encoder, REEL_RECORD_CARRY, at);
}

void reel_encode_free(struct reel_encoder *encoder, uint64_t id, int64_t time_ns)
{
    uint8_t *at = begin_record(encoder, 0);
    if (!at)
        return;
    at = put_varint(at, encoder->next_id - 1 - id);
    end_record(encoder, REEL_RECORD_FREE, put_time(encoder, at, time_ns));
}

void reel_encode_code(struct reel_encoder *encoder, const struct reel_code *code)
{
    if (!is_defined(encoder, &code->process->object))
        reel_encode_process(encoder, code->process);
    uint8_t *at = begin_record(encoder, REEL_MAX_PATH + code->lines_size);
    if (!at)
        return;
    at = put_varint(at, code->process->object.number);
    at = put_varint(at, code->serial);
    at = put_varint(at, code->start);
    at = put_varint(at, code->size << 1 | code->is_in_module);
    at = put_varint(at, (uint64_t)reel_clamp_time(code->from_ns));
    at = put_text(at, code->name, REEL_MAX_PATH);
    at = put_bytes(at, code->lines, MIN(code->lines_size, encoder->max_line_table));
    end_record(encoder, REEL_RECORD_CODE, at);
}

void reel_encode_mark(struct reel_encoder *encoder, const struct reel_mark *mark)
{
    uint8_t *at = begin_record(encoder, NAME_ROOM);
    if (!at)
        return;
    at = put_varint(at, (uint64_t)reel_clamp_time(mark->time_ns));
    end_record(encoder, REEL_RECORD_MARK, put_text(at, mark->name, REEL_MAX_NAME));
}

void reel_encode_loss(struct reel_encoder *encoder, const struct reel_loss *loss)
{
    uint8_t *at = begin_record(encoder, NAME_ROOM);
    if (!at)
        return;
    at = put_varint(at, loss->count);
    at = put_text(at, loss->reason, REEL_MAX_NAME);
    if (loss->to_ns) {
        at = put_varint(at, (uint64_t)reel_clamp_time(loss->from_ns));
        at = put_varint(at, (uint64_t)reel_clamp_time(loss->to_ns));
    }
    end_record(encoder, REEL_RECORD_LOSS, at);
}

void reel_encode_title(struct reel_encoder *encoder, const struct reel_title *title)
{
    if (!is_defined(encoder, &title->process->object))
        reel_encode_process(encoder, title->process);
    uint8_t *at = begin_record(encoder, NAME_ROOM);
    if (!at)
        return;
    at = put_varint(at, title->process->object.number);
    at = put_varint(at, (uint64_t)reel_clamp_time(title->from_ns));
    end_record(encoder, REEL_RECORD_TITLE, put_command(at, title->text, REEL_MAX_NAME));
}

void reel_encode_usage(struct reel_encoder *encoder, const struct reel_usage *usage)
{
    if (!is_defined(encoder, &usage->process->object))
        reel_encode_process(encoder, usage->process);
    uint8_t *at = begin_record(encoder, 0);
    if (!at)
        return;
    at = put_varint(at, usage->process->object.number);
    const int64_t figures[] = {usage->time_ns, usage->cpu_ns, usage->rss_bytes,
                               usage->anonymous_bytes};
    for (size_t i = 0; i < REEL_COUNT_OF(figures); i++)
        at = put_varint(at, (uint64_t)reel_clamp_time(figures[i]));
    end_record(encoder, REEL_RECORD_USAGE, put_varint(at, usage->threads));
}
