/* Protocol buffers may be concatenated, so a profile is written in parts: the sample types, each
 * sample as it comes, and then the tables that the samples turned out to need. */
#include "analyzer/export/pprof.h"

#include <zlib.h>

#include "analyzer/export/pprof_tables.h"
#include "common/memory.h"
#include "common/varint.h"

enum {
    SAMPLE_FIELD_TAG = 2 << 3 | 2, /* field 2, length-delimited */
    BUFFER_SIZE = 1 << 16,
    GZIP_WINDOW = 15 + 16,
};

struct pprof_writer {
    FILE *stream;
    z_stream deflater;
    REEL_ARRAY(uint8_t) pending;
    struct pprof_header header;
    struct pprof_tables tables;
    REEL_ARRAY(uint64_t) location_ids;
};

static struct pprof_type type_of(const char *name, const char *suffix, const char *unit)
{
    struct pprof_type type = {.unit = unit};
    snprintf(type.name, sizeof type.name, "%s%s", name, suffix);
    return type;
}

struct pprof_header pprof_header_of(const struct kind *kind)
{
    struct pprof_header header = {
        .types = {type_of(kind->name, "_events", "count"), type_of(kind->name, "", kind->unit)},
        .type_count = 2,
        .default_type = 1,
        .period_type = type_of(kind->name, "", kind->unit),
        .period = kind->period ? kind->period : 1,
        .kind = kind->name,
    };
    if (kind->sampling == REEL_SAMPLING_CPU) {
        header.types[0] = type_of("samples", "", "count");
    } else if (kind->sampling == REEL_SAMPLING_HEAP) {
        header.types[0] = type_of(kind->name, "_objects", "count");
        header.types[1] = type_of(kind->name, "_space", kind->unit);
        header.period_type = type_of("space", "", kind->unit);
    } else if (kind->sampling == REEL_SAMPLING_WAIT) {
        header.types[0] = header.period_type = type_of("contentions", "", "count");
        header.types[1] = type_of("delay", "", kind->unit);
        header.period = 1;
    }
    return header;
}

static void compress_pending(struct pprof_writer *writer, int flush)
{
    z_stream *deflater = &writer->deflater;
    deflater->next_in = writer->pending.items;
    deflater->avail_in = (uInt)writer->pending.count;
    do {
        uint8_t compressed[BUFFER_SIZE];
        deflater->next_out = compressed;
        deflater->avail_out = sizeof compressed;
        deflate(deflater, flush);
        fwrite(compressed, 1, sizeof compressed - deflater->avail_out, writer->stream);
    } while (deflater->avail_out == 0);
    deflater->next_out = NULL;
    writer->pending.count = 0;
}

static uint8_t *make_room(struct pprof_writer *writer, size_t size)
{
    if (writer->pending.count >= BUFFER_SIZE)
        compress_pending(writer, Z_NO_FLUSH);
    array_reserve(&writer->pending, writer->pending.count + size);
    return writer->pending.items + writer->pending.count;
}

static void write_part(struct pprof_writer *writer, const PprofProfile *part)
{
    uint8_t *room = make_room(writer, protobuf_c_message_get_packed_size(&part->base));
    writer->pending.count += protobuf_c_message_pack(&part->base, room);
}

static void write_sample(struct pprof_writer *writer, const PprofSample *sample)
{
    size_t size = protobuf_c_message_get_packed_size(&sample->base);
    uint8_t *at = make_room(writer, 1 + VARINT_ROOM + size);
    *at++ = SAMPLE_FIELD_TAG;
    at = put_varint(at, size);
    at += protobuf_c_message_pack(&sample->base, at);
    writer->pending.count = (size_t)(at - writer->pending.items);
}

static PprofValueType value_type(struct pprof_writer *writer, const struct pprof_type *type)
{
    PprofValueType message = PERFTOOLS__PROFILES__VALUE_TYPE__INIT;
    message.type = pprof_string(&writer->tables, type->name);
    message.unit = pprof_string(&writer->tables, type->unit);
    return message;
}

struct pprof_writer *pprof_begin(FILE *stream, const struct pprof_header *header)
{
    struct pprof_writer *writer = must_alloc(1, sizeof *writer);
    writer->stream = stream;
    writer->header = *header;
    must(deflateInit2(&writer->deflater, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8,
                      Z_DEFAULT_STRATEGY) == Z_OK);
    pprof_string(&writer->tables, "");
    PprofValueType types[PPROF_MAX_TYPES], *pointers[PPROF_MAX_TYPES];
    for (size_t i = 0; i < header->type_count; i++) {
        types[i] = value_type(writer, &header->types[i]);
        pointers[i] = &types[i];
    }
    PprofProfile part = PERFTOOLS__PROFILES__PROFILE__INIT;
    part.sample_type = pointers;
    part.n_sample_type = header->type_count;
    write_part(writer, &part);
    return writer;
}

static void add_labels(struct pprof_writer *writer, const struct label_set *set, int64_t size,
                       PprofSample *sample)
{
    sample->n_label = set->count + (size != 0);
    if (sample->n_label == 0)
        return;
    sample->label = must_alloc(sample->n_label, sizeof(PprofLabel *) + sizeof(PprofLabel));
    PprofLabel *labels = (PprofLabel *)(sample->label + sample->n_label);
    for (size_t i = 0; i < sample->n_label; i++) {
        labels[i] = (PprofLabel)PERFTOOLS__PROFILES__LABEL__INIT;
        sample->label[i] = &labels[i];
        labels[i].key =
            pprof_string(&writer->tables, i < set->count ? set->labels[i].key : "bytes");
        if (i == set->count) {
            labels[i].num = size;
        } else {
            /* A reader drops a label whose text is empty, which would make two samples equal. */
            const char *value = set->labels[i].value;
            labels[i].str = pprof_string(&writer->tables, *value ? value : "(empty)");
        }
    }
}

void pprof_add(struct pprof_writer *writer, const struct profile *profile, struct tally_key key,
               const int64_t *values)
{
    bool all_zero = true;
    for (size_t i = 0; i < writer->header.type_count; i++)
        all_zero &= values[i] == 0;
    if (all_zero)
        return;
    const struct profile_stack *stack = &profile->stacks.items[key.stack];
    array_reserve(&writer->location_ids, (size_t)stack->depth + 1);
    PprofSample sample = PERFTOOLS__PROFILES__SAMPLE__INIT;
    sample.location_id = writer->location_ids.items;
    sample.n_location_id = pprof_locations(&writer->tables, profile, stack, sample.location_id);
    sample.value = (int64_t *)values;
    sample.n_value = writer->header.type_count;
    add_labels(writer, &profile->label_sets.items[key.label_set], key.size, &sample);
    write_sample(writer, &sample);
    free(sample.label);
}

void pprof_end(struct pprof_writer *writer)
{
    const struct pprof_header *header = &writer->header;
    PprofProfile part = PERFTOOLS__PROFILES__PROFILE__INIT;
    PprofValueType period_type = value_type(writer, &header->period_type);
    part.period_type = &period_type;
    part.period = header->period;
    part.time_nanos = header->time_unix_ns;
    part.duration_nanos = header->duration_ns;
    part.default_sample_type =
        pprof_string(&writer->tables, header->types[header->default_type].name);
    int64_t comment;
    if (header->kind) {
        char *text = must_format("kind=%s", header->kind);
        comment = pprof_string(&writer->tables, text);
        free(text);
        part.comment = &comment;
        part.n_comment = 1;
    }
    pprof_tables_attach(&writer->tables, &part);
    write_part(writer, &part);
    compress_pending(writer, Z_FINISH);
    deflateEnd(&writer->deflater);
    pprof_tables_deinit(&writer->tables);
    free(writer->pending.items);
    free(writer->location_ids.items);
    free(writer);
}
