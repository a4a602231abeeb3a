#include "format/read/decoder.h"

#include "common/memory.h"

void reel_decoder_deinit(struct reel_decoder *decoder)
{
    free(decoder->modules.items);
    free(decoder->frames.items);
    free(decoder->stacks.items);
    free(decoder->processes.items);
    free(decoder->threads.items);
    free(decoder->kinds.items);
    free(decoder->scratch.items);
}

void reel_decoder_start_chunk(struct reel_decoder *decoder)
{
    decoder->modules.count = decoder->frames.count = decoder->stacks.count = 0;
    decoder->processes.count = decoder->threads.count = decoder->kinds.count = 0;
    decoder->last = (struct reel_event){0};
    decoder->stretch_serial = decoder->span_id = 0;
    decoder->span_name[0] = '\0';
}

/* Gives an object from the catalog the next number. */
static void *define(reel_definitions *definitions, void *object)
{
    must(object);
    array_push(definitions, object);
    return object;
}

static void *decode_module(struct reel_decoder *decoder, struct cursor *fields)
{
    char path[REEL_MAX_PATH + 1], symbol[REEL_MAX_PATH + 1];
    struct reel_module module = {.machine = decoder->machine, .path = path};
    module.start = cursor_varint(fields);
    module.end = module.start + cursor_varint(fields);
    module.bias = module.start - cursor_varint(fields);
    module.flags = (uint32_t)cursor_varint(fields);
    module.file_size = cursor_varint(fields);
    module.file_mtime_ns = cursor_varint(fields);
    module.build_id = build_id_from(cursor_take(fields, cursor_bounded(fields, BUILD_ID_MAX_SIZE)));
    cursor_text(fields, path, sizeof path);
    if (cursor_left(fields)) {
        cursor_text(fields, symbol, sizeof symbol);
        module.symbol = symbol;
    }
    if (module.flags & REEL_MODULE_PYTHON) {
        module.first_line = (uint32_t)cursor_bounded(fields, UINT32_MAX);
        module.line_table_size = (uint32_t)cursor_bounded(fields, REEL_MAX_LINE_TABLE);
        module.line_table = cursor_take(fields, module.line_table_size).at;
    }
    if (fields->failed)
        return NULL;
    return define(&decoder->modules, reel_catalog_module(decoder->catalog, &module));
}

static struct reel_frame *decode_frame(struct reel_decoder *decoder, struct cursor *fields)
{
    uint64_t head = cursor_varint(fields);
    if (!(head & 1))
        return reel_defined(&decoder->frames, head >> 1, fields);
    struct reel_module *module =
        head >> 2 ? reel_defined(&decoder->modules, head >> 2, fields) : NULL;
    uint64_t pc = cursor_varint(fields) + (module ? module->start : 0);
    if (fields->failed)
        return NULL;
    return define(&decoder->frames, reel_catalog_frame(decoder->catalog, module, pc, head & 2));
}

static void *decode_stack(struct reel_decoder *decoder, struct cursor *fields)
{
    uint64_t base_number = cursor_varint(fields);
    const struct reel_stack *base =
        base_number ? reel_defined(&decoder->stacks, base_number, fields) : NULL;
    uint32_t shared = (uint32_t)cursor_bounded(fields, base ? base->depth : 0);
    uint64_t head = cursor_bounded(fields, (uint64_t)(REEL_MAX_DEPTH - shared) << 2 | 3);
    uint32_t fresh = (uint32_t)(head >> 2), depth = shared + fresh;
    array_reserve(&decoder->scratch, depth);
    struct reel_frame **frames = decoder->scratch.items;
    for (uint32_t i = fresh; i-- > 0 && !fields->failed;)
        frames[i] = decode_frame(decoder, fields);
    if (fields->failed)
        return NULL;
    if (base)
        memcpy(frames + fresh, base->frames + (base->depth - shared), shared * sizeof *frames);
    decoder->frames_expanded += depth;
    return define(&decoder->stacks, reel_catalog_stack(decoder->catalog, frames, depth, head & 3));
}

static void *decode_process(struct reel_decoder *decoder, struct cursor *fields)
{
    char command[REEL_MAX_PATH + 1];
    struct reel_process process = {.command = command};
    process.serial = cursor_varint(fields);
    process.pid = (uint32_t)cursor_bounded(fields, UINT32_MAX);
    process.parent_pid = (uint32_t)cursor_bounded(fields, UINT32_MAX);
    process.start_ns = reel_decode_time(fields);
    process.end_ns = (int64_t)cursor_bounded(fields, REEL_MAX_TIME + 1) - 1;
    cursor_text(fields, command, sizeof command);
    if (fields->failed)
        return NULL;
    struct reel_process *known =
        define(&decoder->processes, reel_catalog_process(decoder->catalog, &process));
    if (known->end_ns < process.end_ns)
        known->end_ns = process.end_ns;
    return known;
}

static void *decode_thread(struct reel_decoder *decoder, struct cursor *fields)
{
    char name[REEL_MAX_NAME + 1], texts[REEL_MAX_LABELS][2][REEL_MAX_NAME + 1];
    struct reel_label labels[REEL_MAX_LABELS];
    struct reel_thread thread = {.name = name, .labels = labels};
    thread.process = reel_defined(&decoder->processes, cursor_varint(fields), fields);
    thread.tid = (uint32_t)cursor_bounded(fields, UINT32_MAX);
    cursor_text(fields, name, sizeof name);
    thread.label_count = (uint32_t)cursor_bounded(fields, REEL_MAX_LABELS);
    for (uint32_t i = 0; i < thread.label_count; i++) {
        cursor_text(fields, texts[i][0], sizeof texts[i][0]);
        cursor_text(fields, texts[i][1], sizeof texts[i][1]);
        labels[i] = (struct reel_label){texts[i][0], texts[i][1]};
    }
    if (fields->failed)
        return NULL;
    return define(&decoder->threads, reel_catalog_thread(decoder->catalog, &thread));
}

static void *decode_kind(struct reel_decoder *decoder, struct cursor *fields)
{
    char name[REEL_MAX_NAME + 1], unit[REEL_MAX_NAME + 1], reason[REEL_MAX_NAME + 1];
    struct reel_kind kind = {.name = name, .unit = unit};
    kind.sampling = (enum reel_sampling)cursor_bounded(fields, REEL_SAMPLING_MAPPING);
    kind.period = cursor_bounded(fields, REEL_MAX_TIME);
    cursor_text(fields, name, sizeof name);
    cursor_text(fields, unit, sizeof unit);
    if (kind.sampling == REEL_SAMPLING_WALL) {
        kind.state = (enum reel_state)cursor_bounded(fields, REEL_STATE_BLOCKED);
        cursor_text(fields, reason, sizeof reason);
        kind.reason = reason;
        if (kind.state == REEL_STATE_NONE)
            cursor_fail(fields);
    }
    if (fields->failed)
        return NULL;
    return define(&decoder->kinds, reel_catalog_kind(decoder->catalog, &kind));
}

bool reel_decode_stretch(struct reel_decoder *decoder, struct cursor *fields,
                         struct reel_stretch *stretch)
{
    uint64_t head = cursor_varint(fields);
    *stretch = (struct reel_stretch){.name = "", .flags = head & 3};
    stretch->thread = reel_defined(&decoder->threads, head >> 2, fields);
    reel_decode_next_time(decoder, fields);
    stretch->start_ns = decoder->last.time_ns;
    stretch->duration_ns = reel_decode_time(fields);
    if (stretch->flags & REEL_STRETCH_STALL)
        return !fields->failed;
    stretch->serial = decoder->stretch_serial += (uint64_t)cursor_zigzag(fields);
    if (stretch->serial - 1 >= REEL_MAX_TIME)
        cursor_fail(fields);
    uint64_t distance = cursor_bounded(fields, stretch->serial - 1);
    stretch->parent_serial = distance ? stretch->serial - distance : 0;
    stretch->id = decoder->span_id += (uint64_t)cursor_zigzag(fields);
    if (cursor_left(fields))
        cursor_text(fields, decoder->span_name, sizeof decoder->span_name);
    stretch->name = decoder->span_name;
    return !fields->failed;
}

void *reel_decode_definition(struct reel_decoder *decoder, struct reel_record *record)
{
    switch (record->type) {
    case REEL_RECORD_MODULE:
        return decode_module(decoder, &record->fields);
    case REEL_RECORD_STACK:
        return decode_stack(decoder, &record->fields);
    case REEL_RECORD_PROCESS:
        return decode_process(decoder, &record->fields);
    case REEL_RECORD_THREAD:
        return decode_thread(decoder, &record->fields);
    default:
        return decode_kind(decoder, &record->fields);
    }
}
