/* Sorting stacks from the root puts those with a common beginning side by side. One pass then makes
 * a node for each frame that a stack does not share with the one before it. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "analyzer/store/sqlite/database.h"
#include "common/memory.h"

enum {
    NODE_DIGITS = 8,
    MOST_NODES = 100000000,
    TIER_LEVELS = 128, /* as in views.sql; SQLite copies a whole blob to read any part of it */
};

struct node {
    struct stack_frame frame;
    uint32_t level;
    uint32_t parent;
    uint32_t first_rank, last_rank;
};

struct ranked {
    const struct stack_frame *frames;
    uint32_t depth;
    uint32_t stack_id;
};

struct tree {
    REEL_ARRAY(struct node) nodes;
    uint32_t *ranks;  /* by stack id */
    uint32_t *leaves; /* by stack id */
    uint32_t greatest_depth;
};

static uint32_t word_at(const struct ranked *stack, uint32_t level)
{
    uint32_t word;
    memcpy(&word, &stack->frames[stack->depth - 1 - level], sizeof word);
    return word;
}

static uint32_t shared_levels(const struct ranked *a, const struct ranked *b)
{
    uint32_t level = 0, most = MIN(a->depth, b->depth);
    while (level < most && word_at(a, level) == word_at(b, level))
        level++;
    return level;
}

static int from_the_root(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    uint32_t level = shared_levels(a, b);
    if (level == a->depth || level == b->depth)
        return (int)a->depth - (int)b->depth;
    return word_at(a, level) < word_at(b, level) ? -1 : 1;
}

static void grow_tree(struct tree *tree, const struct ranked *order, uint32_t count)
{
    uint32_t *path = must_alloc(tree->greatest_depth, sizeof *path);
    for (uint32_t rank = 0; rank < count; rank++) {
        const struct ranked *stack = &order[rank];
        uint32_t shared = rank ? shared_levels(stack - 1, stack) : 0;
        for (uint32_t level = 0; level < stack->depth; level++) {
            if (level >= shared) {
                path[level] = (uint32_t)tree->nodes.count;
                array_push(&tree->nodes,
                           (struct node){stack->frames[stack->depth - 1 - level], level,
                                         level ? path[level - 1] : 0, rank, 0});
            }
            tree->nodes.items[path[level]].last_rank = rank;
        }
        tree->ranks[stack->stack_id] = rank;
        tree->leaves[stack->stack_id] = stack->depth ? path[stack->depth - 1] : 0;
    }
    free(path);
}

static void write_nodes(struct sql *sql, const struct tree *tree)
{
    struct sql_batch batch;
    sql_batch_begin(&batch, sql, "node (location_id, inlined, level, first_rank, last_rank)", 5);
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct node *node = &tree->nodes.items[i];
        sql_batch_add(&batch, sql_int(node->frame.location), sql_int(node->frame.inlined),
                      sql_int(node->level), sql_int(node->first_rank), sql_int(node->last_rank));
    }
    sql_batch_end(&batch);
}

static void write_path(struct sql *sql, const struct tree *tree, uint32_t stack_id, uint32_t depth)
{
    uint32_t node = tree->leaves[stack_id];
    for (uint32_t first = 0, count; first < depth; first += count) {
        char digits[TIER_LEVELS][NODE_DIGITS];
        uint32_t level = depth - 1 - first;
        count = level % TIER_LEVELS + 1;
        for (uint32_t i = 0; i < count; i++, node = tree->nodes.items[node].parent)
            for (uint32_t digit = NODE_DIGITS, id = node + 1; digit-- > 0; id /= 10)
                digits[i][digit] = (char)('0' + id % 10);
        sql_run(sql, "insert into path values (?, ?, ?, ?, ?, ?, ?)", sql_int(stack_id),
                sql_int(first), sql_int(first + count - 1), sql_int(level / TIER_LEVELS),
                sql_int(tree->ranks[stack_id]), sql_int(depth),
                sql_blob(digits, count * sizeof *digits));
    }
}

void write_call_tree(struct sql *sql, const struct profile *profile)
{
    uint32_t count = (uint32_t)profile->stacks.count;
    struct tree tree = {.ranks = must_alloc(count, sizeof *tree.ranks),
                        .leaves = must_alloc(count, sizeof *tree.leaves)};
    array_reserve(&tree.nodes, count);
    struct ranked *order = must_alloc(count, sizeof *order);
    for (uint32_t id = 0; id < count; id++) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        order[id] = (struct ranked){stack->frames, stack->depth, id};
        tree.greatest_depth = MAX(tree.greatest_depth, stack->depth);
    }
    qsort(order, count, sizeof *order, from_the_root);
    grow_tree(&tree, order, count);
    free(order);
    if (tree.nodes.count >= MOST_NODES)
        store_fail(&sql->store, EFBIG, "cannot write %s: its call tree has over %d nodes",
                   sql->store.name, MOST_NODES - 1);
    write_nodes(sql, &tree);
    for (uint32_t id = 0; id < count; id++)
        write_path(sql, &tree, id, profile->stacks.items[id].depth);
    sql_run(sql,
            "with numbers (n) as (select 0 union all select n + 1 from numbers)"
            " insert into position select n from numbers limit ?",
            sql_int(tree.greatest_depth));
    free(tree.nodes.items);
    free(tree.ranks);
    free(tree.leaves);
}
