#include "analyzer/export/export.h"

#include <math.h>

#include "analyzer/export/folded.h"
#include "analyzer/export/pprof.h"
#include "analyzer/store/kinds.h"
#include "common/memory.h"

static const char *const heap_kinds[] = {"alloc", "inuse"};

bool exporter_init(struct exporter *exporter, const struct profile *profile, const char *kind,
                   enum export_format format, struct reel_error *error)
{
    *exporter = (struct exporter){.profile = profile, .format = format};
    exporter->kinds[0] = profile_kind(profile, kind, error);
    if (exporter->kinds[0] || !kind || strcmp(kind, "heap") != 0)
        return exporter->kinds[0] != NULL;
    struct reel_error ignored;
    for (size_t i = 0; i < 2; i++)
        exporter->kinds[i] = profile_kind(profile, heap_kinds[i], &ignored);
    exporter->is_heap = format == EXPORT_PPROF;
    if (!exporter->is_heap && exporter->kinds[1]) {
        exporter->kinds[0] = exporter->kinds[1];
        exporter->kinds[1] = NULL;
    }
    return exporter->kinds[0] || exporter->kinds[1];
}

static struct pprof_header heap_header(const struct exporter *exporter)
{
    struct profile_kind kind = {.unit = "bytes"};
    for (size_t i = 0; i < 2; i++)
        if (exporter->kinds[i])
            kind.period = exporter->kinds[i]->period;
    kind.name = heap_kinds[0];
    struct pprof_header header = pprof_header_of(&kind);
    kind.name = heap_kinds[1];
    memcpy(header.types + 2, pprof_header_of(&kind).types, 2 * sizeof *header.types);
    header.type_count = 4;
    header.default_type = exporter->kinds[1] ? 3 : 1;
    header.kind = NULL;
    return header;
}

static int64_t round_carrying(double *unrounded, double count)
{
    if (count == 0 || !(fabs(count) < 0x1p62))
        return count > 0 ? INT64_MAX : 0;
    double rounded = floor(*unrounded + count + 0.5);
    *unrounded += count - rounded;
    return (int64_t)rounded;
}

static void write_pprof(struct exporter *exporter, struct tally *tallies,
                        const struct extent *extent, FILE *stream)
{
    struct pprof_header header =
        exporter->is_heap ? heap_header(exporter) : pprof_header_of(exporter->kinds[0]);
    header.time_unix_ns = extent->start_unix_ns;
    header.duration_ns = extent->duration_ns;
    /* Go's goroutine profile has one sample type. */
    bool value_only = header.kind && strcmp(header.kind, "goroutine") == 0;
    if (value_only) {
        header.types[0] = header.types[1];
        header.type_count = 1;
        header.default_type = 0;
    }
    for (size_t i = 0; i < tallies[1].rows.count; i++)
        tally_row(&tallies[0], tallies[1].rows.items[i].key);
    struct pprof_writer *writer = pprof_begin(stream, &header);
    for (size_t row = 0; row < tallies[0].rows.count; row++) {
        struct tally_key key = tallies[0].rows.items[row].key;
        const struct amount *amounts[] = {&tallies[0].rows.items[row].amount,
                                          tally_find(&tallies[1], key)};
        int64_t values[PPROF_MAX_TYPES] = {0};
        for (size_t i = 0; i < 2 && amounts[i]; i++) {
            values[2 * i] = round_carrying(&exporter->unrounded[i], amounts[i]->count);
            values[2 * i + 1] = amounts[i]->value;
        }
        pprof_add(writer, exporter->profile, key, values + value_only);
    }
    pprof_end(writer);
}

bool exporter_write(struct exporter *exporter, const struct filter *filter, FILE *stream,
                    struct reel_error *error)
{
    const struct profile *profile = exporter->profile;
    enum breakdown breakdown = exporter->format == EXPORT_PPROF ? BY_STACK_AND_LABELS : BY_STACK;
    struct tally tallies[2] = {0};
    struct extent extent;
    bool ok = profile_extent(profile, filter, &extent, error);
    for (size_t i = 0; ok && i < 2; i++) {
        ok = !exporter->kinds[i] ||
             profile_select(profile, exporter->kinds[i], filter, breakdown, &tallies[i], error);
        exporter->has_rows |= tallies[i].rows.count > 0;
    }
    if (ok && exporter->format == EXPORT_PPROF)
        write_pprof(exporter, tallies, &extent, stream);
    else if (ok)
        folded_write(stream, profile, &tallies[0]);
    tally_deinit(&tallies[0]);
    tally_deinit(&tallies[1]);
    return ok;
}
