/* The allocations that the journal remembers, in a list by the chunk that last held each. Blocks
 * refer to each other by index; index 0 is the head of the circular list. */
#ifndef STACKREEL_RECORDER_COLLECTOR_JOURNAL_BLOCKS_H
#define STACKREEL_RECORDER_COLLECTOR_JOURNAL_BLOCKS_H

#include <stdlib.h>

#include "common/array.h"
#include "format/model.h"

/* A block that was freed in a later chunk than it was written in is history: before only the free
 * is left in the log, it is carried once, so that the heap is right at every time in the log. */
enum block_life {
    IN_ONE_CHUNK, /* or not over */
    FREED_LATER,
    FREED_LATER_BEYOND_LIMIT,
};

struct heap_block {
    uint32_t previous, next;
    uint32_t chunk;
    uint32_t delay_ns; /* by which time_ns was moved to make it distinct */
    uint64_t id;
    int64_t size;
    int64_t time_ns;
    int64_t free_ns; /* -1 while it is live */
    struct reel_kind *kind;
    struct reel_thread *thread;
    struct reel_stack *stack;
    uint64_t address;
    uint32_t skip;
    enum block_life life;
};

/* Blocks are taken from one group of neighbours at a time. A free list would scatter those that a
 * program makes together, and later frees together, all over memory. */
enum {
    BLOCK_GROUP_SIZE = 64
};

struct block_list {
    REEL_ARRAY(struct heap_block) pool;
    REEL_ARRAY(uint64_t) unused;      /* a bit for each block, a word for each group */
    REEL_ARRAY(uint32_t) open_groups; /* those with an unused block; it has room for all */
};

static inline bool block_list_grow(struct block_list *list)
{
    size_t group = list->unused.count, count = list->pool.count + BLOCK_GROUP_SIZE;
    if (count > UINT32_MAX || !reel_array_reserve(&list->pool, count) ||
        !reel_array_reserve(&list->open_groups, group + 1) ||
        !reel_array_push(&list->unused, UINT64_MAX))
        return false;
    list->pool.count = count;
    list->open_groups.items[list->open_groups.count++] = (uint32_t)group;
    return true;
}

/* `list` must be zeroed. Call block_list_deinit even after a failure. */
static inline bool block_list_init(struct block_list *list)
{
    if (!block_list_grow(list))
        return false;
    list->unused.items[0] <<= 1;
    list->pool.items[0] = (struct heap_block){0};
    return true;
}

static inline void block_list_deinit(struct block_list *list)
{
    free(list->pool.items);
    free(list->unused.items);
    free(list->open_groups.items);
}

/* A block to fill and append, or 0 when memory runs out. Other blocks may move. */
static inline uint32_t block_list_take(struct block_list *list)
{
    if (list->open_groups.count == 0 && !block_list_grow(list))
        return 0;
    uint32_t group = list->open_groups.items[list->open_groups.count - 1];
    uint64_t *unused = &list->unused.items[group];
    uint32_t index = group * BLOCK_GROUP_SIZE + (uint32_t)__builtin_ctzll(*unused);
    *unused &= *unused - 1;
    list->open_groups.count -= *unused == 0;
    return index;
}

static inline void block_list_append(struct block_list *list, uint32_t index, uint32_t chunk)
{
    struct heap_block *blocks = list->pool.items, *block = &blocks[index];
    block->chunk = chunk;
    block->previous = blocks[0].previous;
    block->next = 0;
    blocks[block->previous].next = blocks[0].previous = index;
}

static inline void block_list_unlink(struct block_list *list, uint32_t index)
{
    struct heap_block *blocks = list->pool.items, *block = &blocks[index];
    blocks[block->previous].next = block->next;
    blocks[block->next].previous = block->previous;
}

static inline void block_list_release(struct block_list *list, uint32_t index)
{
    block_list_unlink(list, index);
    uint32_t group = index / BLOCK_GROUP_SIZE;
    if (list->unused.items[group] == 0)
        list->open_groups.items[list->open_groups.count++] = group;
    list->unused.items[group] |= UINT64_C(1) << index % BLOCK_GROUP_SIZE;
}

#endif
