#include "recorder/collector/journal_heap.h"

#include <stdlib.h>

#include "format/array.h"
#include "format/table.h"

/* Blocks that only tell what was live earlier get an eighth of the log, at some 8 bytes each. */
enum {
    LOG_BYTES_PER_HISTORY_BLOCK = 64
};

#define LATEST_TIME (INT64_C(1) << 61)

/* A block that was freed in a later chunk than it was written in is history: when only the free is
 * left in the log, it is carried once, so that the heap is right at every time that the log has. */
enum life {
    IN_ONE_CHUNK, /* or not over */
    FREED_LATER,
    FREED_LATER_BEYOND_LIMIT,
};

/* Blocks refer to each other by index, and index 0 is the head of their circular list. */
struct block {
    uint32_t previous, next; /* in the order of `chunk` */
    uint32_t chunk;          /* the last that holds the allocation */
    uint32_t skip;
    uint64_t id;
    int64_t size;
    int64_t time_ns;
    int64_t free_ns; /* -1 while it is live */
    struct reel_kind *kind;
    struct reel_thread *thread;
    struct reel_stack *stack;
    uint64_t address;
    uint32_t delay_ns; /* by which time_ns was moved to make it distinct */
    enum life life;
};

struct process_heap {
    struct reel_process *process;
    struct reel_table addresses; /* -> the index of the live block there */
    uint64_t bytes;              /* its part of the heap's */
    bool ended;                  /* and so has no part any more */
};

struct journal_heap {
    struct reel_writer *writer;
    REEL_ARRAY(struct block) blocks;
    uint32_t unused; /* a list through `next` */
    uint64_t last_id;
    int64_t last_ns;

    struct reel_table processes;
    struct process_heap *recent;
    REEL_ARRAY(struct process_heap *) ending; /* their end is later than last_ns */
    int64_t next_end_ns;

    uint64_t bytes, peak_bytes; /* estimates, as reel_weigh gives them */
    int64_t peak_ns;
    REEL_ARRAY(uint32_t) kept_for_peak; /* freed blocks that the next peak makes needless */

    size_t history_count, history_limit;
    uint64_t forgotten_count; /* blocks that the history had no room for */
    uint32_t forgotten_chunk; /* they become a loss when this chunk expires */
};

struct journal_heap *journal_heap_create(uint64_t log_capacity)
{
    struct journal_heap *heap = calloc(1, sizeof *heap);
    if (!heap || !reel_array_push(&heap->blocks, (struct block){0})) {
        free(heap);
        return NULL;
    }
    heap->last_ns = heap->peak_ns = -1;
    heap->next_end_ns = INT64_MAX;
    heap->history_limit = (size_t)(log_capacity / LOG_BYTES_PER_HISTORY_BLOCK);
    return heap;
}

void journal_heap_connect(struct journal_heap *heap, struct reel_writer *writer)
{
    heap->writer = writer;
}

static bool destroy_process(uintptr_t item, void *context)
{
    (void)context;
    struct process_heap *owner = (struct process_heap *)item;
    reel_table_deinit(&owner->addresses);
    free(owner);
    return false;
}

void journal_heap_destroy(struct journal_heap *heap)
{
    if (!heap)
        return;
    reel_table_filter(&heap->processes, destroy_process, NULL);
    reel_table_deinit(&heap->processes);
    free(heap->blocks.items);
    free(heap->ending.items);
    free(heap->kept_for_peak.items);
    free(heap);
}

static inline void unlink_block(struct journal_heap *heap, uint32_t index)
{
    struct block *blocks = heap->blocks.items, *block = &blocks[index];
    blocks[block->previous].next = block->next;
    blocks[block->next].previous = block->previous;
}

/* For a block that was just written. */
static inline void link_block(struct journal_heap *heap, uint32_t index)
{
    struct block *blocks = heap->blocks.items, *block = &blocks[index];
    block->chunk = reel_writer_chunk(heap->writer);
    block->previous = blocks[0].previous;
    block->next = 0;
    blocks[block->previous].next = blocks[0].previous = index;
}

/* 0 when memory runs out. */
static inline uint32_t take_block(struct journal_heap *heap)
{
    uint32_t index = heap->unused;
    if (index)
        heap->unused = heap->blocks.items[index].next;
    else if (heap->blocks.count < UINT32_MAX &&
             reel_array_reserve(&heap->blocks, heap->blocks.count + 1))
        index = (uint32_t)heap->blocks.count++;
    return index;
}

static inline void release_block(struct journal_heap *heap, uint32_t index)
{
    unlink_block(heap, index);
    heap->blocks.items[index].next = heap->unused;
    heap->unused = index;
}

static inline uint64_t weight_of(const struct block *block)
{
    return (uint64_t)(block->kind->period > 1 ? reel_weigh(block->kind, block->size).value
                                              : block->size);
}

static inline bool was_live_at_peak(const struct journal_heap *heap, const struct block *block)
{
    return block->time_ns <= heap->peak_ns &&
           (block->free_ns < 0 || block->free_ns > heap->peak_ns);
}

static inline struct process_heap *find_process(struct journal_heap *heap,
                                                const struct reel_process *process)
{
    if (!heap->recent || heap->recent->process != process)
        heap->recent = (struct process_heap *)reel_table_find(&heap->processes,
                                                              reel_hash_word((uintptr_t)process));
    return heap->recent;
}

static void await_end(struct journal_heap *heap, struct process_heap *owner)
{
    if (!reel_array_push(&heap->ending, owner))
        reel_writer_out_of_memory(heap->writer);
    if (owner->process->end_ns < heap->next_end_ns)
        heap->next_end_ns = owner->process->end_ns;
}

static struct process_heap *add_process(struct journal_heap *heap, struct reel_process *process)
{
    struct process_heap *owner = calloc(1, sizeof *owner);
    if (!owner ||
        !reel_table_add(&heap->processes, reel_hash_word((uintptr_t)process), (uintptr_t)owner)) {
        free(owner);
        return NULL;
    }
    owner->process = process;
    if (process->end_ns >= 0)
        await_end(heap, owner);
    return owner;
}

/* Takes the processes that ended by last_ns out of the sum. */
static void pass_ends(struct journal_heap *heap)
{
    int64_t now_ns = heap->last_ns;
    heap->next_end_ns = INT64_MAX;
    for (size_t i = heap->ending.count; i-- > 0;) {
        struct process_heap *owner = heap->ending.items[i];
        int64_t end_ns = owner->process->end_ns;
        if (end_ns > now_ns) {
            heap->next_end_ns = end_ns < heap->next_end_ns ? end_ns : heap->next_end_ns;
            continue;
        }
        if (end_ns == now_ns)
            heap->last_ns = now_ns + 1;
        heap->bytes -= owner->bytes;
        owner->ended = true;
        reel_table_deinit(&owner->addresses);
        heap->ending.items[i] = heap->ending.items[--heap->ending.count];
    }
}

/* The time of the next heap event: later than the last, and not that of a process's end. */
static inline int64_t take_time(struct journal_heap *heap, int64_t time_ns)
{
    bool plausible = time_ns > heap->last_ns && time_ns < LATEST_TIME;
    heap->last_ns = plausible ? time_ns : heap->last_ns + 1;
    while (heap->last_ns >= heap->next_end_ns)
        pass_ends(heap);
    return heap->last_ns;
}

void journal_heap_end_process(struct journal_heap *heap, struct reel_process *process,
                              int64_t time_ns)
{
    struct process_heap *owner = find_process(heap, process);
    process->end_ns = time_ns > process->start_ns ? time_ns : process->start_ns;
    if (!owner)
        return;
    if (process->end_ns <= heap->last_ns)
        process->end_ns = heap->last_ns + 1;
    await_end(heap, owner);
}

static inline void leave_process(struct journal_heap *heap, struct process_heap *owner,
                                 uint32_t index)
{
    const struct block *block = &heap->blocks.items[index];
    reel_table_remove(&owner->addresses, reel_hash_word(block->address), index);
    if (!owner->ended) {
        uint64_t weight = weight_of(block);
        owner->bytes -= weight;
        heap->bytes -= weight;
    }
}

static inline void discard_block(struct journal_heap *heap, uint32_t index)
{
    const struct block *block = &heap->blocks.items[index];
    if (block->life == FREED_LATER_BEYOND_LIMIT &&
        (heap->forgotten_count++ == 0 || block->chunk < heap->forgotten_chunk))
        heap->forgotten_chunk = block->chunk;
    release_block(heap, index);
}

static void free_block(struct journal_heap *heap, struct process_heap *owner, uint32_t index,
                       int64_t time_ns)
{
    struct block *block = &heap->blocks.items[index];
    block->free_ns = take_time(heap, time_ns);
    leave_process(heap, owner, index);
    reel_writer_free(heap->writer, block->id, block->free_ns);

    if (block->chunk != reel_writer_chunk(heap->writer)) {
        if (heap->history_count < heap->history_limit) {
            block->life = FREED_LATER;
            heap->history_count++;
            return;
        }
        block->life = FREED_LATER_BEYOND_LIMIT;
    }
    if (!was_live_at_peak(heap, block))
        discard_block(heap, index);
    else if (!reel_array_push(&heap->kept_for_peak, index))
        reel_writer_out_of_memory(heap->writer);
}

void journal_heap_free(struct journal_heap *heap, struct reel_process *process, uint64_t address,
                       int64_t time_ns)
{
    struct process_heap *owner = find_process(heap, process);
    if (!owner)
        return;
    uint32_t index = (uint32_t)reel_table_find(&owner->addresses, reel_hash_word(address));
    const struct block *block = &heap->blocks.items[index];
    if (index && time_ns >= block->time_ns - block->delay_ns)
        free_block(heap, owner, index, time_ns);
}

static inline void count_block(struct journal_heap *heap, struct process_heap *owner,
                               const struct block *block)
{
    if (owner->ended)
        return;
    uint64_t weight = weight_of(block);
    owner->bytes += weight;
    heap->bytes += weight;
    if (heap->bytes <= heap->peak_bytes)
        return;
    heap->peak_bytes = heap->bytes;
    heap->peak_ns = block->time_ns;
    while (heap->kept_for_peak.count)
        discard_block(heap, heap->kept_for_peak.items[--heap->kept_for_peak.count]);
}

static inline struct reel_event event_of(const struct block *block)
{
    return (struct reel_event){.kind = block->kind,
                               .thread = block->thread,
                               .stack = block->stack,
                               .time_ns = block->time_ns,
                               .value = block->size,
                               .skip = block->skip,
                               .id = block->id};
}

void journal_heap_alloc(struct journal_heap *heap, const struct reel_event *event, uint64_t address)
{
    struct process_heap *owner = find_process(heap, event->thread->process);
    if (!owner && !(owner = add_process(heap, event->thread->process))) {
        reel_writer_out_of_memory(heap->writer);
        return;
    }
    uint64_t hash = reel_hash_word(address);
    uint32_t index = (uint32_t)reel_table_find(&owner->addresses, hash);
    if (index)
        free_block(heap, owner, index, event->time_ns);
    int64_t time_ns = take_time(heap, event->time_ns);
    if (!(index = take_block(heap)) || !reel_table_add(&owner->addresses, hash, index)) {
        reel_writer_out_of_memory(heap->writer);
        return;
    }
    uint64_t delay_ns = (uint64_t)time_ns - (uint64_t)event->time_ns;
    struct block *block = &heap->blocks.items[index];
    *block = (struct block){.skip = event->skip,
                            .id = ++heap->last_id,
                            .size = event->value > 0 ? event->value : 0,
                            .time_ns = time_ns,
                            .free_ns = -1,
                            .kind = event->kind,
                            .thread = event->thread,
                            .stack = event->stack,
                            .address = address,
                            .delay_ns = delay_ns < UINT32_MAX ? (uint32_t)delay_ns : UINT32_MAX};
    struct reel_event allocation = event_of(block);
    reel_writer_event(heap->writer, &allocation);
    link_block(heap, index);
    count_block(heap, owner, block);
}

/* The log will lack the block, so the sums that mirror the analyzer's lose it too. */
static void drop_live_block(struct journal_heap *heap, uint32_t index)
{
    const struct block *block = &heap->blocks.items[index];
    struct reel_process *process = block->thread->process;
    struct process_heap *owner = find_process(heap, process);
    if (owner && block->free_ns < 0)
        leave_process(heap, owner, index);
    if (was_live_at_peak(heap, block) && (process->end_ns < 0 || process->end_ns > heap->peak_ns))
        heap->peak_bytes -= weight_of(block);
    reel_writer_add_loss(heap->writer, "live_set_outgrew_log", 1);
    release_block(heap, index);
}

static void carry_block(struct journal_heap *heap, uint32_t index)
{
    struct block *block = &heap->blocks.items[index];
    struct reel_event event = event_of(block);
    bool live = block->free_ns < 0 || was_live_at_peak(heap, block);
    bool history = block->life != IN_ONE_CHUNK;
    heap->history_count -= block->life == FREED_LATER;
    block->life = IN_ONE_CHUNK;
    if (!live) {
        if (history &&
            !reel_writer_try_carry(heap->writer, REEL_CARGO_HISTORY, &event, block->free_ns))
            reel_writer_add_loss(heap->writer, "freed_blocks_not_carried", 1);
        release_block(heap, index);
    } else if (reel_writer_try_carry(heap->writer, REEL_CARGO_LIVE, &event, block->free_ns)) {
        unlink_block(heap, index);
        link_block(heap, index);
    } else {
        drop_live_block(heap, index);
    }
}

void journal_heap_carry(struct journal_heap *heap, uint32_t expiring)
{
    /* They are in the list too, which decides on them when their turn comes. */
    heap->kept_for_peak.count = 0;
    const struct block *blocks = heap->blocks.items;
    while (blocks[0].next && blocks[blocks[0].next].chunk <= expiring)
        carry_block(heap, blocks[0].next);
    if (heap->forgotten_chunk <= expiring) {
        reel_writer_add_loss(heap->writer, "freed_blocks_not_carried", heap->forgotten_count);
        heap->forgotten_count = 0;
    }
}

static bool hold_process(uintptr_t item, void *context)
{
    struct process_heap *owner = (struct process_heap *)item;
    if (owner->ended)
        return destroy_process(item, context);
    owner->process->object.in_use = true;
    return true;
}

void journal_heap_hold(struct journal_heap *heap)
{
    const struct block *blocks = heap->blocks.items;
    for (uint32_t index = blocks[0].next; index; index = blocks[index].next)
        blocks[index].thread->object.in_use = blocks[index].stack->object.in_use = true;
    heap->recent = NULL;
    reel_table_filter(&heap->processes, hold_process, NULL);
}
