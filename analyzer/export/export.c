/* Exports the selected part of a profile in one of the formats. */
#include <math.h>
#include <string.h>

#include "analyzer/export/folded.h"
#include "analyzer/export/pprof.h"
#include "analyzer/select/selection.h"
#include "common/memory.h"

struct exporter {
    const struct profile *profile;
    enum export_format format;
    bool is_heap; /* Go's heap profile: `alloc`, then `inuse`; an import may lack one */
    const struct kind *kinds[2];
    /* Estimated counts are rounded with the error carried on, so that their sum stays right, in one
     * export and over a series. */
    double unrounded[2];
    bool has_rows; /* in any export so far */
};

struct exporter *exporter_create(const struct profile *profile, const char *kind,
                                 enum export_format format, struct reel_error *error)
{
    struct exporter exporter = {profile, format, .kinds = {profile_kind(profile, kind, error)}};
    if (!exporter.kinds[0] && kind && strcmp(kind, HEAP_KINDS_NAME) == 0) {
        const struct kind *inuse = profile_builtin(profile, BUILTIN_INUSE);
        exporter.is_heap = format == EXPORT_PPROF;
        exporter.kinds[0] = profile_builtin(profile, BUILTIN_ALLOC);
        if (inuse)
            exporter.kinds[exporter.is_heap ? 1 : 0] = inuse;
    }
    return exporter.kinds[0] || exporter.kinds[1] ? must_copy(&exporter, sizeof exporter) : NULL;
}

void exporter_destroy(struct exporter *exporter)
{
    free(exporter);
}

bool exporter_has_written_samples(const struct exporter *exporter)
{
    return exporter->has_rows;
}

static struct pprof_header heap_header(const struct exporter *exporter)
{
    struct kind alloc = builtins[BUILTIN_ALLOC].kind;
    for (size_t i = 0; i < 2; i++)
        if (exporter->kinds[i])
            alloc.period = exporter->kinds[i]->period;
    struct pprof_header header = pprof_header_of(&alloc);
    memcpy(header.types + 2, pprof_header_of(&builtins[BUILTIN_INUSE].kind).types,
           2 * sizeof *header.types);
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

static void write_pprof(struct exporter *exporter, struct selection *selections, FILE *stream)
{
    struct tally *first = &selections[0].tally, *second = &selections[1].tally;
    const struct extent *extent = &selections[exporter->kinds[0] ? 0 : 1].quality.extent;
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
    for (size_t i = 0; i < second->rows.count; i++)
        tally_row(first, second->rows.items[i].key);
    struct pprof_writer *writer = pprof_begin(stream, &header);
    for (size_t row = 0; row < first->rows.count; row++) {
        struct tally_key key = first->rows.items[row].key;
        const struct amount *amounts[] = {&first->rows.items[row].amount, tally_find(second, key)};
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
    struct selection selections[2] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < 2; i++) {
        ok = !exporter->kinds[i] ||
             profile_select(profile, exporter->kinds[i], filter, breakdown, &selections[i], error);
        exporter->has_rows |= selections[i].tally.rows.count > 0;
    }
    if (ok && exporter->format == EXPORT_PPROF)
        write_pprof(exporter, selections, stream);
    else if (ok)
        folded_write(stream, profile, &selections[0].tally);
    tally_deinit(&selections[0].tally);
    tally_deinit(&selections[1].tally);
    return ok;
}
