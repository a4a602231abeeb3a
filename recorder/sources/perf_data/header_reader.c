#include "recorder/sources/perf_data/header_reader.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/text/strings.h"
#include "recorder/sources/perf_data/binaries.h"
#include "recorder/sources/perf_data/features.h"

#define MAGIC "PERFILE2"
#define SWAPPED_MAGIC "2ELIFREP"
#define FIRST_MAGIC "PERFFILE"

enum {
    MAGIC_SIZE = 8,
    MOST_EVENTS = 4096,
    MOST_IDS = 1 << 22,
    LARGEST_SECTION = 64 << 20,
    MOST_RECORDS_FOR_CLUES = 4096,
    AARCH64_LR = 30, /* in a mask of registers, where x86-64 has none */
};

struct reading {
    struct perf_header *header;
    FILE *file;
    const char *name;
    struct reel_error *error;
    uint64_t file_size;
    size_t id_count;
};

#define fail(reading, format, ...)                                                                 \
    reel_fail((reading)->error, EINVAL, "%s: " format, (reading)->name, ##__VA_ARGS__)

static bool has_magic(const void *start, size_t size, const char *magic)
{
    return size >= MAGIC_SIZE && memcmp(start, magic, MAGIC_SIZE) == 0;
}

bool perf_header_starts(const void *start, size_t size)
{
    return has_magic(start, size, MAGIC) || has_magic(start, size, SWAPPED_MAGIC) ||
           has_magic(start, size, FIRST_MAGIC);
}

/* The caller frees `at`. The cursor has failed if the file lacks any of the bytes. */
static struct cursor load(const struct reading *reading, uint64_t offset, uint64_t size)
{
    bool fits = offset <= reading->file_size && size <= reading->file_size - offset &&
                size <= LARGEST_SECTION;
    uint8_t *bytes = must_alloc(fits ? size + 1 : 1, 1);
    fits = fits && pread(fileno(reading->file), bytes, size, (off_t)offset) == (ssize_t)size;
    return (struct cursor){bytes, bytes + (fits ? size : 0), !fits};
}

static struct cursor load_section(const struct reading *reading, struct cursor *place)
{
    uint64_t offset = cursor_fixed(place, 8), size = cursor_fixed(place, 8);
    return load(reading, place->failed ? UINT64_MAX : offset, size);
}

static void unload(struct cursor bytes)
{
    free((void *)bytes.at);
}

static bool add_event(struct reading *reading, struct cursor attributes, struct cursor ids)
{
    struct perf_header *header = reading->header;
    reading->id_count += cursor_left(&ids) / 8;
    if (cursor_left(&attributes) < PERF_ATTR_SIZE_VER0 || ids.failed)
        return fail(reading, "the list of events in this perf.data is damaged or cut short");
    if (header->events.count == MOST_EVENTS || reading->id_count > MOST_IDS)
        return fail(reading, "it has more than %d events or %d ids", MOST_EVENTS, MOST_IDS);
    struct recorded_event event = {0};
    memcpy(&event.attributes, attributes.at,
           MIN(cursor_left(&attributes), sizeof event.attributes));
    array_push(&header->events, event);
    while (cursor_left(&ids) >= 8) {
        uint64_t id = cursor_fixed(&ids, 8);
        if (!perf_header_event(header, id))
            table_add(&header->events_by_id, reel_hash_word(id), header->events.count);
    }
    return true;
}

static void note_feature(struct perf_header *header, uint64_t feature)
{
    header->is_split |= feature == FEATURE_FOLDER;
    header->is_of_stat |= feature == FEATURE_STAT;
}

/* `perf inject` writes a build id only before the first sample that needs it, so all are read. */
static bool read_pipe_header(struct reading *reading)
{
    struct perf_header *header = reading->header;
    header->records_start = PERF_DATA_PIPE_HEADER_SIZE;
    header->records_end = reading->file_size;
    struct perf_stream *stream =
        perf_stream_create(reading->file, header->records_start, header->records_end);
    bool ok = true;
    for (struct raw_record record; ok && perf_stream_next_stored(stream, &record);) {
        if (record.header.type == PERF_DATA_ATTRIBUTES) {
            uint64_t size = cursor_fixed_at(record.body, 4, 4);
            struct cursor attributes = cursor_take(&record.body, size);
            ok = add_event(reading, attributes, record.body);
        } else if (record.header.type == PERF_DATA_FEATURE) {
            uint64_t feature = cursor_fixed(&record.body, 8);
            features_read(header, feature, record.body);
        } else if (record.header.type == PERF_DATA_BUILD_ID) {
            features_read_build_id(header, record);
        } else if (record.header.type == PERF_DATA_EVENT_UPDATE) {
            features_read_event_update(header, record.body);
        }
        header->is_of_stat |= record.header.type == PERF_DATA_STAT_CONFIG;
    }
    perf_stream_destroy(stream);
    return ok;
}

static bool read_events(struct reading *reading, struct cursor *fields)
{
    uint64_t entry_size = cursor_fixed(fields, 8);
    struct cursor loaded = load_section(reading, fields), entries = loaded;
    bool ok = true;
    while (ok && cursor_left(&entries)) {
        struct cursor attributes = cursor_take(&entries, entry_size - PERF_DATA_SECTION_SIZE);
        struct cursor ids = load_section(reading, &entries);
        ok = add_event(reading, attributes, ids);
        unload(ids);
    }
    unload(loaded);
    return ok;
}

static void read_features(const struct reading *reading, struct cursor bits)
{
    struct perf_header *header = reading->header;
    uint64_t offset = header->records_end;
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!(cursor_fixed_at(bits, feature / 8, 1) >> feature % 8 & 1))
            continue;
        note_feature(header, feature);
        if (features_are_read(feature) && !header->is_cut) {
            struct cursor loaded = load(reading, offset, PERF_DATA_SECTION_SIZE), place = loaded;
            struct cursor bytes = load_section(reading, &place);
            header->lacks_features |= bytes.failed;
            features_read(header, feature, bytes);
            unload(bytes);
            unload(loaded);
        }
        offset += PERF_DATA_SECTION_SIZE;
    }
}

static bool read_file_header(struct reading *reading, struct cursor fields)
{
    struct perf_header *header = reading->header;
    if (!read_events(reading, &fields))
        return false;
    uint64_t start = cursor_fixed(&fields, 8), size = cursor_fixed(&fields, 8);
    header->records_start = MIN(start, reading->file_size);
    header->is_cut = !size || start > reading->file_size || size > reading->file_size - start;
    header->records_end = header->is_cut ? reading->file_size : start + size;
    read_features(reading, cursor_from(fields, PERF_DATA_SECTION_SIZE));
    return true;
}

/* A file that perf did not finish does not name its processor. The registers that perf asks for
 * tell, and else the first mappings do. x86-64's kernel lies in the last 2 GiB, and AArch64's
 * below. */
static uint16_t guess_machine(const struct reading *reading)
{
    const struct perf_header *header = reading->header;
    struct machine_clues clues = {0};
    for (size_t i = 0; i < header->events.count; i++)
        clues.of_aarch64 |= header->events.items[i].attributes.sample_regs_user >> AARCH64_LR & 1;
    struct perf_stream *stream =
        perf_stream_create(reading->file, header->records_start, header->records_end);
    struct raw_record record;
    for (int count = 0; !machine_by_clues(clues) && count < MOST_RECORDS_FOR_CLUES &&
                        perf_stream_next(stream, &record);
         count++) {
        struct recorded_mapping mapping;
        record.body = cursor_from(record.body, 8); /* its pid and tid */
        if ((record.header.type != PERF_RECORD_MMAP && record.header.type != PERF_RECORD_MMAP2) ||
            !recorded_mapping_read(record, &mapping))
            continue;
        machine_clues_add(&clues, mapping.path, mapping.start);
        clues.of_aarch64 |= has_prefix(mapping.path, "[kernel.kallsyms]") && mapping.start >> 55 &&
                            mapping.start < (uint64_t)INT32_MIN;
    }
    perf_stream_destroy(stream);
    return machine_by_clues(clues) ?: EM_X86_64;
}

static bool check_contents(const struct reading *reading)
{
    struct perf_header *header = reading->header;
    header->machine = header->processor ? machine_named(header->processor) : guess_machine(reading);
    if (!header->machine)
        return fail(reading,
                    "this perf.data is of the processor %.32s, and only " KNOWN_MACHINES
                    " can be read",
                    header->processor);
    if (header->is_of_stat)
        return fail(reading, "this perf.data has the counts of `perf stat`, and no samples");
    return header->events.count ||
           fail(reading, "this perf.data names no event: it is damaged or cut short");
}

bool perf_header_read(struct perf_header *header, FILE *file, const char *name,
                      struct reel_error *error)
{
    uint8_t start[PERF_DATA_HEADER_SIZE];
    ssize_t size = pread(fileno(file), start, sizeof start, 0);
    if (size < 0 || fstat(fileno(file), &header->status) != 0)
        return reel_fail_errno(error, "cannot read %s", name);
    struct reading reading = {header, file, name, error, (uint64_t)header->status.st_size, 0};
    if (has_magic(start, (size_t)size, SWAPPED_MAGIC))
        return fail(&reading, "this perf.data is of a big-endian processor, and cannot be read");
    if (!has_magic(start, (size_t)size, MAGIC))
        return fail(&reading, "this is not a perf.data of version 2, the only one that is read");
    struct cursor fields = cursor_from(cursor_over(start, (size_t)size), MAGIC_SIZE);
    if (cursor_fixed(&fields, 8) == PERF_DATA_PIPE_HEADER_SIZE)
        return read_pipe_header(&reading) && check_contents(&reading);
    if (size < PERF_DATA_HEADER_SIZE)
        return fail(&reading, "this perf.data is cut short within its header");
    return read_file_header(&reading, fields) && check_contents(&reading);
}

void perf_header_deinit(struct perf_header *header)
{
    for (size_t i = 0; i < header->events.count; i++)
        free(header->events.items[i].name);
    free(header->events.items);
    reel_table_deinit(&header->events_by_id);
    reel_table_deinit_items(&header->build_ids);
    free(header->host);
    free(header->release);
    free(header->processor);
    free(header->command);
}
