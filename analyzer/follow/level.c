/* The answer is what was live at one *moment*: the end of the last window, or the peak so far. Each
 * row has its sum now and its sum at that moment. Moving the moment to now would copy every row, so
 * it only starts a new epoch, and a row is copied when it next changes. */
#include "analyzer/follow/level.h"

#include "common/memory.h"
#include "format/catalog.h"
#include "format/read/tail.h"

enum {
    RETIREMENT_STEP = 1024 /* blocks and processes */
};

struct sum {
    int64_t blocks, bytes;
};

struct row {
    uint32_t stack;
    uint64_t epoch;
    struct sum now, at_moment; /* the second only if the epoch is the current one */
};

struct owner {
    struct reel_process *process; /* held */
    struct reel_table rows;       /* by stack */
    int64_t bytes;
    bool is_gone; /* from the sum of all, as its end has been passed */
};

struct block {
    struct owner *owner;
    int64_t time_ns, bytes;
    uint32_t stack;
    bool is_admitted;
};

struct level {
    bool is_peak, is_mapped;
    struct accounts *accounts;
    const window_list *windows;
    struct reel_table blocks, owners;
    size_t retire_at;
    struct running_sums leftovers; /* of retired owners at the moment, by the time of their end */

    int64_t moment_ns;     /* NO_TIME while there is none */
    int64_t leaks_from_ns; /* what a process leaves that ends from then on is in the answer */
    uint64_t epoch;
    int64_t latest_ns; /* of any change */
    uint64_t late_changes;

    int64_t bytes, highest, next_end_ns; /* for a peak */
};

struct level *level_create(const struct kind *kind, int64_t last_ns, struct accounts *accounts)
{
    struct level *level = must_alloc(1, sizeof *level);
    *level = (struct level){.is_peak = kind->shape == KIND_PEAK,
                            .is_mapped = kind->sampling == REEL_SAMPLING_MAPPING,
                            .accounts = accounts,
                            .retire_at = RETIREMENT_STEP,
                            .leftovers.last_ns = last_ns,
                            .moment_ns = NO_TIME,
                            .leaks_from_ns = FOREVER,
                            .next_end_ns = FOREVER};
    return level;
}

static void destroy_owner(struct owner *owner)
{
    reel_release(owner->process);
    reel_table_deinit_items(&owner->rows);
    free(owner);
}

void level_destroy(struct level *level)
{
    if (!level)
        return;
    REEL_TABLE_FOR_EACH (struct owner, owner, &level->owners)
        destroy_owner(owner);
    reel_table_deinit(&level->owners);
    reel_table_deinit_items(&level->blocks);
    sums_clear(&level->leftovers);
    free(level);
}

static int64_t end_of(const struct owner *owner)
{
    return owner->process->end_ns < 0 ? FOREVER : owner->process->end_ns;
}

static void move_moment(struct level *level, int64_t moment_ns, int64_t leaks_from_ns)
{
    level->moment_ns = moment_ns;
    level->leaks_from_ns = leaks_from_ns;
    level->epoch++;
    sums_clear(&level->leftovers);
}

/* The first time in a window, before `until_ns`, at which the sum of all would be a new peak. */
static int64_t coming_peak(const struct level *level, int64_t until_ns)
{
    for (size_t i = 0; level->bytes > level->highest && i < level->windows->count; i++) {
        struct window held =
            window_overlap(level->windows->items[i], (struct window){level->latest_ns, until_ns});
        if (held.from_ns < held.to_ns)
            return held.from_ns;
    }
    return NO_TIME;
}

static void hold_until(struct level *level, int64_t time_ns)
{
    int64_t peak_ns = coming_peak(level, time_ns);
    if (peak_ns != NO_TIME) {
        level->highest = level->bytes;
        move_moment(level, peak_ns, peak_ns + 1);
    }
    level->latest_ns = MAX(level->latest_ns, time_ns);
}

/* Takes the processes that have ended out of the sum of all, and finds the next end. The collector
 * may learn of an end late, which matters if a peak was taken since. */
static void pass_ends(struct level *level)
{
    level->next_end_ns = FOREVER;
    REEL_TABLE_FOR_EACH (struct owner, owner, &level->owners) {
        if (owner->is_gone)
            continue;
        if (!reel_process_has_ended(owner->process, level->latest_ns)) {
            level->next_end_ns = MIN(level->next_end_ns, end_of(owner));
            continue;
        }
        owner->is_gone = true;
        level->bytes = saturating_add(level->bytes, -owner->bytes);
        if (owner->bytes && end_of(owner) <= level->moment_ns) {
            level->highest = saturating_add(level->highest, -owner->bytes);
            level->late_changes++;
        }
    }
}

static void pass_time(struct level *level, int64_t time_ns)
{
    while (level->next_end_ns <= time_ns && level->next_end_ns != FOREVER) {
        hold_until(level, level->next_end_ns);
        pass_ends(level);
    }
    hold_until(level, time_ns);
}

static void change_all(struct level *level, struct owner *owner, int64_t time_ns, int64_t bytes)
{
    accounts_change_level(level->accounts, level->is_mapped, owner->process, time_ns, bytes);
    if (!level->is_peak) {
        level->latest_ns = MAX(level->latest_ns, time_ns);
        return;
    }
    level->late_changes += time_ns < level->latest_ns;
    pass_time(level, time_ns);
    if (owner->is_gone)
        return;
    owner->bytes = saturating_add(owner->bytes, bytes);
    level->bytes = saturating_add(level->bytes, bytes);
    if (time_ns <= level->moment_ns)
        level->highest = saturating_add(level->highest, bytes);
}

static void add_block(struct sum *sum, const struct block *block, int sign)
{
    *sum = (struct sum){sum->blocks + sign, saturating_add(sum->bytes, sign * block->bytes)};
}

static void change_row(struct level *level, const struct block *block, int64_t time_ns, int sign)
{
    uint64_t hash = reel_hash_word(block->stack);
    struct row *row = (struct row *)reel_table_find(&block->owner->rows, hash);
    if (!row)
        must(row = reel_table_add_new(&block->owner->rows, hash, sizeof *row));
    if (row->epoch != level->epoch)
        row->at_moment = row->now;
    row->stack = block->stack;
    row->epoch = level->epoch;
    add_block(&row->now, block, sign);
    if (time_ns <= level->moment_ns)
        add_block(&row->at_moment, block, sign);
}

/* `is_now` takes the moment to be now. */
static void gather_rows(const struct level *level, const struct owner *owner, bool is_now,
                        struct running_sums *sums)
{
    REEL_TABLE_FOR_EACH (struct row, row, &owner->rows) {
        struct sum sum = row->epoch == level->epoch && !is_now ? row->at_moment : row->now;
        if (sum.blocks > 0)
            sums_add(sums, (struct tally_key){.stack = row->stack}, end_of(owner),
                     &(struct amount){.samples = sum.blocks, .value = sum.bytes});
    }
}

static bool is_retiring(const struct level *level, const struct owner *owner)
{
    return reel_process_has_ended(owner->process, level->latest_ns - REEL_TAIL_GRACE_NS);
}

static bool keep_block(uintptr_t item, void *level)
{
    struct block *block = (struct block *)item;
    if (!is_retiring(level, block->owner))
        return true;
    free(block);
    return false;
}

static bool keep_owner(uintptr_t item, void *argument)
{
    struct level *level = argument;
    struct owner *owner = (struct owner *)item;
    if (!is_retiring(level, owner))
        return true;
    if (end_of(owner) >= level->leaks_from_ns)
        gather_rows(level, owner, false, &level->leftovers);
    destroy_owner(owner);
    return false;
}

/* The blocks of a process that has ended will get no free, so only their sums are kept. */
static void retire_if_due(struct level *level)
{
    if (level->blocks.count + level->owners.count < level->retire_at)
        return;
    reel_table_filter(&level->blocks, keep_block, level);
    reel_table_filter(&level->owners, keep_owner, level);
    level->retire_at = 2 * (level->blocks.count + level->owners.count) + RETIREMENT_STEP;
}

void level_prepare(struct level *level, const window_list *windows)
{
    level->windows = windows;
    if (level->is_peak) {
        pass_ends(level);
    } else if (windows->count) {
        struct window last = windows->items[windows->count - 1];
        level->late_changes += last.to_ns - 1 != level->moment_ns && last.to_ns <= level->latest_ns;
        if (last.from_ns != level->leaks_from_ns)
            move_moment(level, last.to_ns - 1, last.from_ns);
        level->moment_ns = last.to_ns - 1;
    }
    retire_if_due(level);
}

static struct owner *owner_of(struct level *level, struct reel_process *process)
{
    uint64_t hash = reel_hash_word((uintptr_t)process);
    struct owner *owner = (struct owner *)reel_table_find(&level->owners, hash);
    if (!owner) {
        must(owner = reel_table_add_new(&level->owners, hash, sizeof *owner));
        owner->process = reel_hold(process);
        level->next_end_ns = MIN(level->next_end_ns, end_of(owner));
    }
    return owner;
}

void level_allocate(struct level *level, uint64_t id, struct reel_process *process,
                    const struct event_row *row)
{
    struct block block = {owner_of(level, process), row->time_ns, row->value, row->stack, false};
    table_add(&level->blocks, reel_hash_word(id), must_copy(&block, sizeof block));
    change_all(level, block.owner, block.time_ns, block.bytes);
}

void level_admit(struct level *level, uint64_t id)
{
    struct block *block = (struct block *)reel_table_find(&level->blocks, reel_hash_word(id));
    if (!block) { /* it has been freed, perhaps after the moment */
        level->late_changes += level->moment_ns != NO_TIME && level->moment_ns < level->latest_ns;
        return;
    }
    block->is_admitted = true;
    change_row(level, block, block->time_ns, 1);
}

void level_free(struct level *level, uint64_t id, int64_t time_ns)
{
    struct block *block = (struct block *)reel_table_find(&level->blocks, reel_hash_word(id));
    if (!block)
        return;
    reel_table_remove(&level->blocks, reel_hash_word(id), (uintptr_t)block);
    change_all(level, block->owner, time_ns, -block->bytes);
    if (block->is_admitted)
        change_row(level, block, time_ns, -1);
    free(block);
}

void level_finish(struct level *level)
{
    if (level->is_peak)
        pass_time(level, FOREVER);
}

struct peak level_peak(const struct level *level)
{
    int64_t coming_ns = coming_peak(level, level->next_end_ns);
    return coming_ns == NO_TIME ? (struct peak){level->moment_ns, level->highest}
                                : (struct peak){coming_ns, level->bytes};
}

void level_resume(struct level *level, struct peak peak)
{
    level->highest = peak.bytes;
    level->late_changes = 0;
    if (peak.time_ns != NO_TIME)
        move_moment(level, peak.time_ns, peak.time_ns + 1);
}

void level_gather(const struct level *level, int64_t now_ns, struct tally_key key,
                  struct tally *tally)
{
    int64_t peak_ns = level->is_peak ? coming_peak(level, level->next_end_ns) : NO_TIME;
    bool is_now = peak_ns != NO_TIME;
    if (!is_now && level->moment_ns == NO_TIME)
        return;
    int64_t from_ns =
        is_now ? peak_ns + 1 : MAX(level->leaks_from_ns, sums_start(&level->leftovers, now_ns));
    struct running_sums live = {0};
    REEL_TABLE_FOR_EACH (struct owner, owner, &level->owners)
        if (end_of(owner) >= from_ns)
            gather_rows(level, owner, is_now, &live);
    struct tally *all = &live.slices[0];
    if (!is_now)
        sums_gather(&level->leftovers, now_ns, all);
    for (size_t i = 0; i < all->rows.count; i++) {
        key.stack = all->rows.items[i].key.stack;
        key.size = all->rows.items[i].key.size;
        tally_add(tally, key, &all->rows.items[i].amount);
    }
    sums_clear(&live);
}

struct running_sums *level_leftovers(struct level *level)
{
    return &level->leftovers;
}

static bool keep_row(uintptr_t item, void *argument)
{
    const struct level *level = argument;
    struct row *row = (struct row *)item;
    if (row->now.blocks || (row->epoch == level->epoch && row->at_moment.blocks))
        return true;
    free(row);
    return false;
}

static void mark_rows(struct level *level, struct owner *owner, bool *is_used)
{
    reel_table_filter(&owner->rows, keep_row, level);
    REEL_TABLE_FOR_EACH (struct row, row, &owner->rows)
        is_used[row->stack] = true;
}

size_t level_mark_stacks(struct level *level, bool *is_used)
{
    REEL_TABLE_FOR_EACH (struct block, block, &level->blocks)
        is_used[block->stack] = true;
    REEL_TABLE_FOR_EACH (struct owner, owner, &level->owners)
        mark_rows(level, owner, is_used);
    return level->blocks.count;
}

uint64_t level_late_changes(const struct level *level)
{
    return level->late_changes;
}
