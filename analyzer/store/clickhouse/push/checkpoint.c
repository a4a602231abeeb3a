/* Commits a shipment. Each commit has a checkpoint, from which another pusher can go on. */
#include <errno.h>

#include "analyzer/store/clickhouse/push/shipment.h"
#include "analyzer/store/clickhouse/write/batch_queries.h"

static void code_progress(struct codec *codec, struct log_progress *progress)
{
    code_number(codec, &progress->next_block);
    code_number(codec, &progress->waits_until_ns);
    code_number(codec, &progress->waits_from_ns);
    code_number(codec, &progress->latest_heap_ns);
    code_number(codec, &progress->latest_ns);
    code_number(codec, &progress->cpu_ns);
    code_number(codec, &progress->gap.from_ns);
    code_number(codec, &progress->gap.to_ns);
    code_number(codec, &progress->bytes_to_caught);
}

/* The accounts of running processes begin again, at their next readings. */
static void code_accounts(struct codec *codec, struct accounts *accounts)
{
    struct account_sums sums = accounts_sum(accounts);
    code_number(codec, &sums.sampled_ns);
    code_number(codec, &sums.clock_ns);
    code_number(codec, &sums.growth);
    for (size_t i = 0; i < REEL_COUNT_OF(sums.explained); i++)
        code_number(codec, &sums.explained[i]);
    code_flag(codec, &accounts->knows_memory);
    if (!codec->out)
        accounts->closed = sums;
}

static void code_checkpoint(struct codec *codec, struct shipment *shipment, struct commit *settled)
{
    code_commit(codec, settled);
    code_progress(codec, &shipment->progress);
    code_accounts(codec, &shipment->accounts);
    code_nesting(codec, &shipment->upload->nesting);
    code_open_processes(codec, &shipment->processes);
    code_open_blocks(codec, &shipment->heap, &shipment->processes);
    code_open_blocks(codec, &shipment->mappings, &shipment->processes);
}

/* Those that this pusher was given come first. */
static void adopt_names(struct commit *commit, const struct commit *other,
                        const struct recording_names *given)
{
    commit->host = given->host ?: other->host;
    for (size_t i = 0; i < other->tags.count; i++) {
        char *tag = must_format("%s=", other->tags.items[i].key);
        if (!tags_have_key(&given->tags, tag))
            commit_set_tag(commit, other->tags.items[i]);
        free(tag);
    }
}

void shipment_resume(struct shipment *shipment, const struct commit *last)
{
    struct upload *upload = shipment->upload;
    struct commit *commit = &upload->commit;
    row_buffer state = {0};
    fetch_checkpoint(&upload->sender, &last->batches, &state);
    struct codec codec = {NULL, cursor_over(state.items, state.count), &upload->texts};
    code_checkpoint(&codec, shipment, commit);
    if (codec.in.failed || cursor_left(&codec.in))
        store_fail(upload_store(upload), EINVAL,
                   "%s: the checkpoint of %s is missing or damaged; was its day dropped?",
                   upload_store(upload)->name, shipment->path);
    free(state.items);
    commit->id = last->id;
    adopt_names(commit, &shipment->earlier, upload->names);
    for (size_t i = 0; i < commit->phases.count; i++)
        array_push(&shipment->marks, (struct reel_mark){commit->phases.items[i].start_ns,
                                                        commit->phases.items[i].name});
    shipment->heap_known_to_ns = shipment->progress.latest_heap_ns;
}

static void update_phases(struct shipment *shipment)
{
    struct commit *commit = &shipment->upload->commit;
    commit->phases.count = 0;
    for (size_t i = 0; i < shipment->marks.count; i++) {
        const struct reel_mark *mark = &shipment->marks.items[i];
        int64_t end_ns = i + 1 < shipment->marks.count ? mark[1].time_ns
                                                       : MAX(mark->time_ns, commit->duration_ns);
        array_push(&commit->phases, (struct recorded_phase){mark->name, mark->time_ns, end_ns});
    }
}

/* The log's own counters are totals. Only the shipment knows what it has missed. */
static void update_losses(struct shipment *shipment)
{
    struct upload *upload = shipment->upload;
    for (size_t i = 0; i < shipment->log->loss_count; i++) {
        const struct reel_loss *total = &shipment->log->losses[i];
        if (strcmp(total->reason, "follow_missed_ns") == 0)
            continue;
        struct committed_loss *loss =
            commit_loss(&upload->commit, intern_string(&upload->texts, total->reason));
        if (total->count > (uint64_t)loss->count)
            *loss = (struct committed_loss){loss->reason, reel_loss_meaning(loss->reason),
                                            (int64_t)MIN(total->count, INT64_MAX), total->from_ns,
                                            total->to_ns};
    }
    uint64_t late =
        level_late_changes(shipment->heap.level) + level_late_changes(shipment->mappings.level);
    shipment_count_loss(shipment, &(struct reel_loss){"follow_blocks_late",
                                                      .count = late - shipment->late_changes});
    shipment->late_changes = late;
}

static bool settle(struct shipment *shipment, struct reel_error *error)
{
    struct upload *upload = shipment->upload;
    struct log_progress *progress = &shipment->progress;
    int64_t ended_by_ns = upload->commit.duration_ns - REEL_TAIL_GRACE_NS;
    piece_prepare(shipment);
    if (!shipment_take_open_waits(
            shipment, (struct window){progress->waits_until_ns + 1, ended_by_ns + 1}, error))
        return false;
    progress->waits_until_ns = MAX(progress->waits_until_ns, ended_by_ns);
    if (progress->bytes_to_caught) /* more blocks of any process may be carried */
        ended_by_ns = -1;
    open_blocks_settle(&shipment->heap, ended_by_ns, upload);
    open_blocks_settle(&shipment->mappings, ended_by_ns, upload);
    open_processes_settle(&shipment->processes, ended_by_ns, upload);
    piece_end(shipment);
    upload_flush(upload);
    upload_prepare_commit(upload);
    update_phases(shipment);
    update_losses(shipment);
    return true;
}

static bool has_sampling(const struct reel_summary *log, enum reel_sampling sampling)
{
    for (size_t i = 0; i < log->kind_count; i++)
        if (log->kinds[i]->sampling == sampling)
            return true;
    return false;
}

static void add_quality(struct shipment *shipment, enum recording_state state)
{
    struct commit *commit = &shipment->upload->commit;
    const struct reel_summary *log = shipment->log;
    bool is_unbroken = !commit->complete_from_ns && !shipment->progress.gap.to_ns;
    struct coverage coverages[MOST_ACCOUNT_COVERAGES];
    size_t count = accounts_list_coverages(
        &shipment->accounts,
        (struct account_basis){has_sampling(log, REEL_SAMPLING_CPU),
                               has_sampling(log, REEL_SAMPLING_HEAP),
                               has_sampling(log, REEL_SAMPLING_MAPPING), shipment->progress.cpu_ns,
                               is_unbroken ? log->cpu_used_ns : 0},
        coverages);
    for (size_t i = 0; i < count; i++)
        array_push(&commit->accounts, coverages[i]);

    commit_loss(commit, "log_not_finished")->count = 0;
    shipment_count_loss(shipment,
                        &(struct reel_loss){"log_not_finished", .count = state == RECORDING_CUT});
    if (state != RECORDING_RUNNING)
        shipment_count_loss(shipment,
                            &(struct reel_loss){"span_records_missing",
                                                .count = shipment->upload->nesting.awaited.count});
    size_t kept = 0;
    for (size_t i = 0; i < commit->losses.count; i++)
        if (commit->losses.items[i].count)
            commit->losses.items[kept++] = commit->losses.items[i];
    commit->losses.count = kept;
}

/* Since the last commit another push may have named the recording, or its day may have been
 * dropped. The next would then list batches that are gone. */
static void heed_server(struct upload *upload, struct commit *settled)
{
    if (!settled->id)
        return;
    struct commit last =
        commit_fetch(&upload->sender, settled->recording_id, false, &upload->texts);
    if (last.id) {
        adopt_names(&upload->commit, &last, upload->names);
        adopt_names(settled, &last, upload->names);
    } else {
        store_fail(upload_store(upload), ENOENT,
                   "%s has lost what was pushed of %s; was its day dropped? Push again to send "
                   "what the log still has",
                   upload_store(upload)->name, settled->source);
    }
    commit_deinit(&last);
}

/* Completes the upload's commit with all that is still open, and sends it. */
static bool send_with_open_rows(struct shipment *shipment, struct commit *settled,
                                enum recording_state state, struct reel_error *error)
{
    struct upload *upload = shipment->upload;
    struct commit *commit = &upload->commit;
    if (!shipment_take_open_waits(
            shipment, (struct window){shipment->progress.waits_until_ns + 1, FOREVER}, error))
        return false;
    piece_end(shipment);
    open_blocks_put(&shipment->heap, upload);
    open_blocks_put(&shipment->mappings, upload);
    open_processes_put(&shipment->processes, upload);
    upload_flush(upload);
    commit->peak_ns = open_blocks_commit_peak(&shipment->heap, upload);
    commit->mapped_peak_ns = open_blocks_commit_peak(&shipment->mappings, upload);

    row_buffer checkpoint = {0};
    code_checkpoint(&(struct codec){.out = &checkpoint}, shipment, settled);
    row_put_bytes(batch_add_row(&upload->batch, TABLE_CHECKPOINT), checkpoint.items,
                  checkpoint.count);
    free(checkpoint.items);
    upload_flush(upload);
    commit->state = state_names[state];
    add_quality(shipment, state);
    heed_server(upload, settled);
    commit_send(&upload->sender, commit);
    return true;
}

static void swap_batch_ids(struct shipment *shipment)
{
    uint64_t other = shipment->next_interim_id;
    shipment->next_interim_id = shipment->upload->batch.next_id;
    shipment->upload->batch.next_id = other;
}

bool shipment_commit(struct shipment *shipment, enum recording_state state,
                     struct reel_error *error)
{
    struct upload *upload = shipment->upload;
    if (state != RECORDING_RUNNING) {
        level_finish(shipment->heap.level);
        level_finish(shipment->mappings.level);
    }
    if (!settle(shipment, error))
        return false;
    struct commit settled = commit_copy(&upload->commit, &upload->texts);
    uint64_t settled_events = upload->outcome.events;
    swap_batch_ids(shipment);
    bool ok = send_with_open_rows(shipment, &settled, state, error);
    swap_batch_ids(shipment);
    shipment->open_events = upload->outcome.events - settled_events;
    upload->outcome.events = settled_events;
    settled.id = upload->commit.id;
    commit_deinit(&upload->commit);
    upload->commit = settled;
    return ok && store_check(upload_store(upload), error);
}
