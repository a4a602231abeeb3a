/* Exports the selected part of a profile in one of the formats. */
#include <math.h>
#include <string.h>

#include "analyzer/export/folded.h"
#include "analyzer/export/pprof.h"
#include "analyzer/export/speedscope.h"
#include "analyzer/profile/quality.h"
#include "analyzer/store/store.h"
#include "common/memory.h"
#include "common/text/quantity.h"

bool exporter_init(struct exporter *exporter, const struct profile *profile, const char *kind,
                   enum export_format format, struct reel_error *error)
{
    *exporter = (struct exporter){.profile = profile, .format = format};
    exporter->kinds[0] = profile_kind(profile, kind, error);
    if (!exporter->kinds[0] && kind && strcmp(kind, HEAP_KINDS_NAME) == 0) {
        const struct kind *inuse = profile_builtin(profile, BUILTIN_INUSE);
        exporter->is_heap = format == EXPORT_PPROF;
        exporter->kinds[0] = profile_builtin(profile, BUILTIN_ALLOC);
        if (inuse)
            exporter->kinds[exporter->is_heap ? 1 : 0] = inuse;
    }
    return exporter->kinds[0] || exporter->kinds[1];
}

/* Estimated counts are rounded with the error carried on, so that their sum stays right, in one
 * export and over a series. */
static int64_t round_carrying(double *unrounded, double count)
{
    if (count == 0 || !(fabs(count) < 0x1p62))
        return count > 0 ? INT64_MAX : 0;
    double rounded = floor(*unrounded + count + 0.5);
    *unrounded += count - rounded;
    return (int64_t)rounded;
}

struct placed_row {
    uint64_t hash;
    size_t row;
};

static int by_hash(const void *left, const void *right)
{
    const struct placed_row *a = left, *b = right;
    return REEL_COMPARE(a->hash, b->hash) ?: REEL_COMPARE(a->row, b->row);
}

static uint64_t hash_of_key(const struct profile *profile, const uint64_t *location_hashes,
                            struct tally_key key)
{
    const struct profile_stack *stack = &profile->stacks.items[key.stack];
    const struct label_set *set = &profile->label_sets.items[key.label_set];
    const struct activity *activity = &profile->activities.items[key.activity];
    uint64_t hash = reel_hash_word((uint64_t)key.size) + stack->ending;
    for (uint32_t i = 0; i < stack->depth; i++)
        hash = reel_hash_word(hash ^ location_hashes[stack->frames[i].location]);
    for (uint32_t i = 0; i < set->count; i++)
        hash = reel_hash_text(set->labels[i].value, reel_hash_text(set->labels[i].key, hash));
    return reel_hash_text(activity->reason ?: "",
                          hash + 2 * (uint64_t)activity->state + activity->is_idle);
}

/* Which count is rounded up depends on the order of the rows. So that every store gives the same
 * figures, the order comes from what the rows say, and not from their ids. From malloc. */
static struct placed_row *order_rows(const struct profile *profile, const struct tally *tally)
{
    uint64_t *hashes = must_alloc(profile->locations.count, sizeof *hashes);
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        hashes[i] = reel_hash_text(profile->functions.items[location->function],
                                   reel_hash_text(location->file, location->line));
    }
    struct placed_row *order = must_alloc(tally->rows.count, sizeof *order);
    for (size_t i = 0; i < tally->rows.count; i++)
        order[i] = (struct placed_row){hash_of_key(profile, hashes, tally->rows.items[i].key), i};
    qsort(order, tally->rows.count, sizeof *order, by_hash);
    free(hashes);
    return order;
}

static bool has_fractions(const struct tally *tally)
{
    for (size_t i = 0; i < tally->rows.count; i++)
        if (tally->rows.items[i].amount.count != trunc(tally->rows.items[i].amount.count))
            return true;
    return false;
}

static void write_pprof(struct exporter *exporter, struct selection *selections, FILE *stream)
{
    struct tally *first = &selections[0].tally, *second = &selections[1].tally;
    bool has_second = exporter->kinds[1];
    const struct selection *last = &selections[has_second];
    struct pprof_header header = exporter->is_heap
                                     ? pprof_heap_header(last->kind->period, has_second)
                                     : pprof_header_of(last->kind);
    header.time_unix_ns = last->extent.start_unix_ns;
    header.duration_ns = last->extent.duration_ns;
    /* Go's goroutine profile has one sample type. */
    bool value_only = header.kind && strcmp(header.kind, "goroutine") == 0;
    if (value_only) {
        header.types[0] = header.types[1];
        header.type_count = 1;
        header.default_type = 0;
    }
    /* The first tally gets every key, and each of its rows the second's amount, if there is one. */
    const struct amount **seconds =
        must_alloc(first->rows.count + second->rows.count, sizeof *seconds);
    for (size_t i = 0; i < second->rows.count; i++)
        seconds[tally_row(first, second->rows.items[i].key)] = &second->rows.items[i].amount;
    int64_t(*values)[PPROF_MAX_TYPES] = must_alloc(first->rows.count, sizeof *values);
    /* A database of an earlier release has no identities, and keeps the counts that it gave. */
    const struct summary *summary = &exporter->profile->summary;
    bool needs_order = (has_fractions(first) || has_fractions(second)) &&
                       summary->recordings.count && summary->recordings.items[0].identity;
    struct placed_row *order = needs_order ? order_rows(exporter->profile, first) : NULL;
    for (size_t at = 0; at < first->rows.count; at++) {
        size_t row = order ? order[at].row : at;
        const struct amount *amounts[] = {&first->rows.items[row].amount, seconds[row]};
        for (size_t i = 0; i < (seconds[row] ? 2 : 1); i++) {
            values[row][2 * i] = round_carrying(&exporter->unrounded[i], amounts[i]->count);
            values[row][2 * i + 1] = amounts[i]->value;
        }
    }
    struct pprof_writer *writer = pprof_begin(stream, &header);
    for (size_t row = 0; row < first->rows.count; row++)
        pprof_add(writer, exporter->profile, first->rows.items[row].key, values[row] + value_only);
    pprof_end(writer);
    free(order);
    free(values);
    free(seconds);
}

bool exporter_write(struct exporter *exporter, const struct filter *filter, FILE *stream,
                    struct reel_error *error)
{
    struct selection selections[2] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < 2; i++) {
        selections[i] = (struct selection){exporter->kinds[i], *filter,
                                           .by_labels = exporter->format == EXPORT_PPROF};
        bool is_absent = !exporter->kinds[i] && exporter->kinds[!i]; /* either may be, never both */
        ok = is_absent || profile_select(exporter->profile, &selections[i], error);
        exporter->has_written_samples |= selections[i].tally.rows.count > 0;
    }
    if (ok && exporter->format == EXPORT_PPROF)
        write_pprof(exporter, selections, stream);
    else if (ok && exporter->format == EXPORT_FOLDED)
        folded_write(stream, exporter->profile, &selections[0].tally);
    else if (ok)
        speedscope_write(stream, exporter->profile, &selections[0], &exporter->left_out);
    tally_deinit(&selections[0].tally);
    tally_deinit(&selections[1].tally);
    return ok && store_check(exporter->profile->store, error);
}

void exporter_warn(const struct exporter *exporter, const struct filter *filter,
                   warn_function *warn)
{
    struct question question = {{exporter->kinds[0], exporter->kinds[1]}, .filter = *filter};
    question_warn(exporter->profile, &question, warn);
    if (exporter->left_out.count)
        warn("speedscope cannot show negative values, so such events are left out: %s, with a sum "
             "of %s",
             count_text(exporter->left_out.count),
             quantity_of((double)exporter->left_out.sum, exporter->kinds[0]->unit).text);
}
