/* Begins and ends the pieces of a shipment, and names their kinds. */
#include "analyzer/store/clickhouse/push/shipment.h"

enum {
    MOST_KEPT_STACKS = 1 << 16
};

void shipment_count_loss(struct shipment *shipment, const struct reel_loss *more)
{
    if (!more->count)
        return;
    struct committed_loss *loss = commit_loss(&shipment->upload->commit, more->reason);
    struct reel_loss total = {more->reason, (uint64_t)loss->count, loss->from_ns, loss->to_ns};
    reel_loss_widen(&total, more);
    *loss = (struct committed_loss){more->reason, reel_loss_meaning(more->reason),
                                    saturating_add(loss->count, (int64_t)more->count),
                                    total.from_ns, total.to_ns};
}

static bool is_taken(const struct shipment *shipment, const struct kind *kind, const char *name)
{
    const struct commit *commit = &shipment->upload->commit;
    for (size_t i = 0; i < commit->kinds.count; i++)
        if (strcmp(commit->kinds.items[i].name, name) == 0)
            return true;
    for (size_t i = 0; kind_yields(kind) && i < shipment->log->kind_count; i++) {
        struct kind other = kind_from_log(shipment->log->kinds[i]);
        if (!kind_yields(&other) && strcmp(other.name, name) == 0)
            return true;
    }
    return false;
}

/* A name that has been sent cannot change. So where `analyze` would rename a kind for one that came
 * later, it is the later one that gets its unit appended. */
static struct committed_kind settle_kind(struct shipment *shipment, const struct kind *kind)
{
    struct upload *upload = shipment->upload;
    struct commit *commit = &upload->commit;
    const char *other_name = intern_and_free(
        &upload->texts, kind_yields(kind) ? must_format(RENAMED_KIND_PREFIX "%s", kind->name)
                                          : must_format("%s:%s", kind->name, kind->unit));
    struct committed_kind settled = {.unit = intern_string(&upload->texts, kind->unit),
                                     .sampling = sampling_names[kind->sampling],
                                     .shape = shape_names[kind->shape]};
    for (size_t i = 0; i < commit->kinds.count; i++) {
        const struct committed_kind *known = &commit->kinds.items[i];
        if ((strcmp(known->name, kind->name) == 0 || strcmp(known->name, other_name) == 0) &&
            strcmp(known->unit, kind->unit) == 0 && strcmp(known->sampling, settled.sampling) == 0)
            settled.name = known->name;
    }
    if (!settled.name) {
        settled.name = intern_and_free(&upload->texts, kind_name_in_log(shipment->log, kind));
        if (is_taken(shipment, kind, settled.name))
            settled.name = other_name;
        shipment_count_loss(
            shipment,
            &(struct reel_loss){kind_yields(kind) ? "builtin_kinds_renamed" : "kinds_renamed",
                                .count = strcmp(settled.name, kind->name) != 0});
    }
    struct committed_kind *known = commit_kind(commit, &settled);
    known->period = MAX(known->period, kind->period);
    return settled;
}

static void declare_levels(struct shipment *shipment, const struct kind *blocks)
{
    bool is_heap = blocks->sampling == REEL_SAMPLING_HEAP;
    struct open_blocks *open = is_heap ? &shipment->heap : &shipment->mappings;
    struct kind level = builtins[is_heap ? BUILTIN_INUSE : BUILTIN_MAPPED].kind;
    struct kind peak = builtins[is_heap ? BUILTIN_PEAK : BUILTIN_MAPPED_PEAK].kind;
    level.period = peak.period = blocks->period;
    open->level_kind = settle_kind(shipment, &level);
    open->peak_kind = settle_kind(shipment, &peak);
}

void piece_prepare(struct shipment *shipment)
{
    struct piece *piece = &shipment->piece;
    struct upload *upload = shipment->upload;
    if (!piece->writer) {
        piece->writer = store_writer_create(upload_store(upload));
        store_name_recordings(piece->writer, upload->names);
        store_begin_recording(piece->writer, &(struct recording){.source = shipment->path});
        piece->summary = (struct reel_summary){.marks = shipment->marks.items,
                                               .mark_count = shipment->marks.count};
        piece->contexts = (struct contexts){piece->writer, &piece->summary, .ids_by_serial = true};
    }
    while (piece->contexts.kind_ids.count < shipment->log->kind_count) {
        struct kind kind = kind_from_log(shipment->log->kinds[piece->contexts.kind_ids.count]);
        const char *name = settle_kind(shipment, &kind).name;
        if (kind_has_blocks(&kind))
            declare_levels(shipment, &kind);
        kind.name = name;
        array_push(&piece->contexts.kind_ids, store_kind(piece->writer, &kind));
    }
}

/* Nothing refers to them any more: an open block has its stack's id by content. */
static void forget_stacks(struct shipment *shipment)
{
    struct resolver *resolver = shipment->raw_stacks.resolver;
    bool *is_kept = must_alloc(resolver_stack_count(resolver), sizeof *is_kept);
    raw_stacks_clear(&shipment->raw_stacks);
    resolver_keep_stacks(resolver, is_kept);
    stack_ids_forget(&shipment->upload->stacks);
    free(is_kept);
}

void piece_end(struct shipment *shipment)
{
    struct piece *piece = &shipment->piece;
    if (!piece->writer)
        return;
    store_writer_finish(piece->writer, shipment->raw_stacks.resolver);
    store_writer_destroy(piece->writer);
    contexts_deinit(&piece->contexts);
    interner_deinit(&piece->span_names);
    *piece = (struct piece){0};
    /* The writer counts the stretches that come in the next piece too. */
    commit_loss(&shipment->upload->commit, "span_records_missing")->count = 0;
    if (resolver_distinct_stacks(shipment->raw_stacks.resolver) > MOST_KEPT_STACKS)
        forget_stacks(shipment);
}
