/* Gives a resolver's stacks their ids by content, and sends those that the server lacks. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_STACKS_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_STACKS_H

#include "analyzer/store/clickhouse/write/locations.h"

struct known_stack {
    uint64_t id;       /* 0 until it is used */
    uint32_t sent;     /* 1 plus its inlined frames when it was last sent, or 0 */
    bool is_used;      /* since the last sending */
    bool is_in_totals; /* the same; for the caller */
};

/* A zeroed one, with the resolver of its locations, is empty. */
struct stack_ids {
    struct location_ids locations;
    REEL_ARRAY(struct known_stack) known; /* by store_stack_id */
    REEL_ARRAY(uint32_t) used;
};

struct known_stack *stack_ids_add(struct stack_ids *stacks, uint32_t stack);

/* The result lasts until the next call. */
static inline struct known_stack *stack_ids_use(struct stack_ids *stacks, uint32_t stack)
{
    bool is_used = stack < stacks->known.count && stacks->known.items[stack].is_used;
    return is_used ? &stacks->known.items[stack] : stack_ids_add(stacks, stack);
}

/* Of those that are used, and their locations. None is used after that. */
void send_stacks(struct stack_ids *stacks, struct sender *sender);

/* Due when the resolver frees its stacks. None may be in use. */
void stack_ids_forget(struct stack_ids *stacks);
void stack_ids_deinit(struct stack_ids *stacks);

#endif
