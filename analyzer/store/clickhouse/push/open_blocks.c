#include "analyzer/store/clickhouse/push/open_blocks.h"

#include "analyzer/store/clickhouse/write/batch_queries.h"
#include "format/catalog.h"

struct open_block {
    uint64_t id;
    struct batch_event row;     /* its context is a number in `contexts` */
    struct reel_process *owner; /* held */
    bool is_unconfirmed;        /* and then it is not in the level */
};

void open_blocks_init(struct open_blocks *blocks, const struct kind *peak,
                      struct accounts *accounts)
{
    *blocks =
        (struct open_blocks){.level = level_create(peak, 0, accounts), .summed.time_ns = NO_TIME};
    array_push(&blocks->all_time, ALL_TIME);
    open_blocks_prepare(blocks);
}

void open_blocks_deinit(struct open_blocks *blocks)
{
    level_destroy(blocks->level);
    reel_table_deinit_items(&blocks->by_id);
    interner_deinit(&blocks->contexts);
    free(blocks->all_time.items);
}

void open_blocks_prepare(struct open_blocks *blocks)
{
    level_prepare(blocks->level, &blocks->all_time);
}

static struct open_block *find(const struct open_blocks *blocks, uint64_t id)
{
    return (struct open_block *)reel_table_find(&blocks->by_id, reel_hash_word(id));
}

static void add_to_level(struct open_blocks *blocks, const struct open_block *block,
                         int64_t from_ns)
{
    level_allocate(blocks->level, block->id, block->owner,
                   &(struct event_row){.time_ns = MAX(from_ns, block->row.time_ns),
                                       .value = block->row.value});
}

static void add(struct open_blocks *blocks, const struct open_block *block)
{
    reel_hold(block->owner);
    table_add(&blocks->by_id, reel_hash_word(block->id), must_copy(block, sizeof *block));
    if (!block->is_unconfirmed)
        add_to_level(blocks, block, NO_TIME);
}

void open_blocks_allocate(struct open_blocks *blocks, uint64_t id, struct open_process *owner,
                          const struct event_row *row, struct upload *upload)
{
    const struct interned *columns = &upload->definitions.contexts.items[row->context].columns;
    struct open_block block = {id, upload_convert_event(upload, row), &owner->process, false};
    block.row.context = intern(&blocks->contexts, columns->data, columns->size, NULL);
    add(blocks, &block);
}

/* One that is not freed is also in the totals of the level. */
static void put(const struct open_blocks *blocks, const struct open_block *block, int64_t free_ns,
                struct upload *upload)
{
    struct batch_event row = block->row;
    if (free_ns == FOREVER && blocks->level_kind.name) {
        struct amount amount = event_amount(
            &(struct event_row){.value = row.value, .count = row.count, .samples = row.samples});
        batch_add_total(&upload->batch, blocks->level_kind.name, false, row.stack_id, &amount);
        amount_add(&commit_kind(&upload->commit, &blocks->level_kind)->sum, &amount);
    }
    row.context = batch_context(&upload->batch, &blocks->contexts.entries.items[row.context]);
    row.end_ns = free_ns;
    row.process_end_ns = block->owner->end_ns < 0 ? FOREVER : block->owner->end_ns;
    upload_put_event(upload, &row, MAX(free_ns, row.time_ns));
}

static void destroy(struct open_block *block)
{
    reel_release(block->owner);
    free(block);
}

bool open_blocks_free(struct open_blocks *blocks, uint64_t id, int64_t time_ns,
                      struct upload *upload)
{
    struct open_block *block = find(blocks, id);
    if (!block)
        return false;
    reel_table_remove(&blocks->by_id, reel_hash_word(id), (uintptr_t)block);
    level_free(blocks->level, id, time_ns);
    put(blocks, block, time_ns, upload);
    destroy(block);
    return true;
}

void open_blocks_doubt(struct open_blocks *blocks, int64_t gap_from_ns)
{
    REEL_TABLE_FOR_EACH (struct open_block, block, &blocks->by_id) {
        if (reel_process_has_ended(block->owner, gap_from_ns))
            continue;
        block->is_unconfirmed = true;
        level_free(blocks->level, block->id, gap_from_ns);
    }
}

bool open_blocks_confirm(struct open_blocks *blocks, uint64_t id, int64_t gap_to_ns)
{
    struct open_block *block = find(blocks, id);
    if (block && block->is_unconfirmed) {
        block->is_unconfirmed = false;
        add_to_level(blocks, block, gap_to_ns);
    }
    return block;
}

struct removal {
    struct open_blocks *blocks;
    int64_t time_ns;
    struct upload *upload;
};

static bool keep_confirmed(uintptr_t item, void *context)
{
    const struct removal *removal = context;
    struct open_block *block = (struct open_block *)item;
    if (!block->is_unconfirmed)
        return true;
    put(removal->blocks, block, MAX(removal->time_ns, block->row.time_ns), removal->upload);
    destroy(block);
    return false;
}

void open_blocks_free_unconfirmed(struct open_blocks *blocks, int64_t gap_from_ns,
                                  struct upload *upload)
{
    reel_table_filter(&blocks->by_id, keep_confirmed,
                      &(struct removal){blocks, gap_from_ns, upload});
}

static bool keep_if_running(uintptr_t item, void *context)
{
    const struct removal *removal = context;
    struct open_block *block = (struct open_block *)item;
    if (!reel_process_has_ended(block->owner, removal->time_ns))
        return true;
    put(removal->blocks, block, FOREVER, removal->upload);
    destroy(block);
    return false;
}

void open_blocks_settle(struct open_blocks *blocks, int64_t ended_by_ns, struct upload *upload)
{
    reel_table_filter(&blocks->by_id, keep_if_running,
                      &(struct removal){blocks, ended_by_ns, upload});
    struct interner in_use = {0};
    REEL_TABLE_FOR_EACH (struct open_block, block, &blocks->by_id) {
        const struct interned *columns = &blocks->contexts.entries.items[block->row.context];
        block->row.context = intern(&in_use, columns->data, columns->size, NULL);
    }
    interner_deinit(&blocks->contexts);
    blocks->contexts = in_use;
}

void open_blocks_put(const struct open_blocks *blocks, struct upload *upload)
{
    REEL_TABLE_FOR_EACH (struct open_block, block, &blocks->by_id)
        put(blocks, block, FOREVER, upload);
}

int64_t open_blocks_commit_peak(struct open_blocks *blocks, struct upload *upload)
{
    struct peak peak = level_peak(blocks->level);
    if (peak.time_ns == NO_TIME || !blocks->peak_kind.name)
        return NO_TIME;
    struct commit *commit = &upload->commit;
    if (peak.time_ns != blocks->summed.time_ns || peak.bytes != blocks->summed.bytes) {
        blocks->summed = peak;
        blocks->peak_sum = sum_live_blocks(&upload->sender, &commit->batches, &blocks->peak_kind,
                                           peak.time_ns, &upload->batch);
        blocks->peak_batch = batch_send(&upload->batch, &upload->sender, commit);
    }
    if (blocks->peak_batch)
        batch_runs_add(&commit->batches, blocks->peak_batch);
    commit_kind(commit, &blocks->peak_kind)->sum = blocks->peak_sum;
    return peak.time_ns;
}

static void code_block(struct codec *codec, struct open_block *block, uint64_t *owner_serial)
{
    code_number(codec, &block->id);
    code_number(codec, owner_serial);
    code_number(codec, &block->row.context);
    code_number(codec, &block->row.stack_id);
    code_number(codec, &block->row.stretch_id);
    code_number(codec, &block->row.time_ns);
    code_number(codec, &block->row.raw_value);
    code_number(codec, &block->row.value);
    code_number(codec, &block->row.count);
    code_flag(codec, &block->is_unconfirmed);
}

static void code_contexts(struct codec *codec, struct interner *contexts)
{
    for (size_t i = 0, count = code_count(codec, contexts->entries.count); i < count; i++) {
        if (codec->out) {
            row_put_bytes(codec->out, contexts->entries.items[i].data,
                          contexts->entries.items[i].size);
            continue;
        }
        struct cursor bytes = cursor_bytes(&codec->in);
        intern(contexts, bytes.at, cursor_left(&bytes), NULL);
    }
}

void code_open_blocks(struct codec *codec, struct open_blocks *blocks,
                      const struct open_processes *processes)
{
    code_number(codec, &blocks->summed.time_ns);
    code_number(codec, &blocks->summed.bytes);
    code_number(codec, &blocks->peak_sum.samples);
    code_number(codec, &blocks->peak_sum.count);
    code_number(codec, &blocks->peak_sum.value);
    code_number(codec, &blocks->peak_batch);
    code_contexts(codec, &blocks->contexts);
    size_t count = code_count(codec, blocks->by_id.count);
    REEL_TABLE_FOR_EACH (struct open_block, block, &blocks->by_id)
        code_block(codec, block, &block->owner->serial);
    if (codec->out)
        return;
    for (size_t i = 0; i < count && !codec->in.failed; i++) {
        struct open_block block = {.row.samples = 1};
        uint64_t serial = 0;
        code_block(codec, &block, &serial);
        struct open_process *owner = open_processes_find(processes, serial);
        if (!owner || block.row.context >= blocks->contexts.entries.count) {
            cursor_fail(&codec->in);
            break;
        }
        block.owner = &owner->process;
        add(blocks, &block);
    }
    level_resume(blocks->level, blocks->summed);
}
