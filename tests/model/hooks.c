/* With -fsanitize=thread, GCC turns each access to memory into a call of one of these, with the
 * order that the source gives it. An operation that the model lacks is an undefined symbol. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/model/threads.h"

enum {
    ACQUIRE = 1,
    RELEASE = 2,
    MOST_WEAKENINGS = 32,
};

/* Takes orders away from the operations of one type in a range of the code. */
static struct weakening {
    size_t start, end;
    unsigned operation, orders;
} weakenings[MOST_WEAKENINGS];

/* MODEL_WEAKEN has four numbers for each. */
void __tsan_init(void)
{
    const char *text = getenv("MODEL_WEAKEN") ?: "";
    for (struct weakening *each = weakenings; each < weakenings + MOST_WEAKENINGS; each++) {
        each->start = strtoul(text, (char **)&text, 10);
        each->end = strtoul(text, (char **)&text, 10);
        each->operation = (unsigned)strtoul(text, (char **)&text, 10);
        each->orders = (unsigned)strtoul(text, (char **)&text, 10);
    }
}

static unsigned orders_of(int order, enum operation operation, const void *code)
{
    bool has_both = order == memory_order_acq_rel || order == memory_order_seq_cst;
    unsigned orders = (has_both || order == memory_order_acquire ? ACQUIRE : 0) |
                      (has_both || order == memory_order_release ? RELEASE : 0);
    for (const struct weakening *each = weakenings; each < weakenings + MOST_WEAKENINGS; each++)
        if (each->operation == operation && (size_t)code > each->start && (size_t)code <= each->end)
            orders &= ~each->orders;
    return orders;
}

static uint64_t perform(struct access access, int order, int failure_order, const void *code)
{
    unsigned orders = orders_of(order, access.operation, code);
    access.acquires = access.operation != OP_STORE && (orders & ACQUIRE);
    access.releases = access.operation != OP_LOAD && (orders & RELEASE);
    access.failure_acquires = orders_of(failure_order, access.operation, code) & ACQUIRE;
    return thread_access_atomically(access, code);
}

#define CALLER __builtin_return_address(0)

#define UPDATE(bits, name, operation)                                                              \
    uint##bits##_t __tsan_atomic##bits##_##name(void *address, uint##bits##_t operand, int order)  \
    {                                                                                              \
        struct access access = {operation, address, sizeof operand, operand};                      \
        return (uint##bits##_t)perform(access, order, order, CALLER);                              \
    }

#define ATOMICS(bits)                                                                              \
    UPDATE(bits, store, OP_STORE)                                                                  \
    UPDATE(bits, fetch_add, OP_ADD)                                                                \
    UPDATE(bits, fetch_and, OP_AND)                                                                \
    UPDATE(bits, fetch_or, OP_OR)                                                                  \
    uint##bits##_t __tsan_atomic##bits##_load(void *address, int order)                            \
    {                                                                                              \
        struct access access = {OP_LOAD, address, sizeof(uint##bits##_t)};                         \
        return (uint##bits##_t)perform(access, order, order, CALLER);                              \
    }                                                                                              \
    bool __tsan_atomic##bits##_compare_exchange_strong(void *address, uint##bits##_t *expected,    \
                                                       uint##bits##_t operand, int order,          \
                                                       int failure_order)                          \
    {                                                                                              \
        struct access access = {OP_COMPARE_EXCHANGE, address, sizeof operand, operand, *expected}; \
        *expected = (uint##bits##_t)perform(access, order, failure_order, CALLER);                 \
        return *expected == access.expected;                                                       \
    }

ATOMICS(8)
ATOMICS(32)
ATOMICS(64)

/* It binds only the compiler, and the model runs what that has made. */
void __tsan_atomic_signal_fence(int order)
{
    (void)order;
}

#define PLAIN(size)                                                                                \
    void __tsan_read##size(void *address)                                                          \
    {                                                                                              \
        thread_access_plainly(address, size, false, CALLER);                                       \
    }                                                                                              \
    void __tsan_write##size(void *address)                                                         \
    {                                                                                              \
        thread_access_plainly(address, size, true, CALLER);                                        \
    }

PLAIN(1)
PLAIN(2)
PLAIN(4)
PLAIN(8)
PLAIN(16)

void __tsan_read_range(void *address, size_t size)
{
    thread_access_plainly(address, size, false, CALLER);
}

void __tsan_write_range(void *address, size_t size)
{
    thread_access_plainly(address, size, true, CALLER);
}

/* The checked code's calls of memcpy and memmove are renamed to this. */
void *model_copy(void *to, const void *from, size_t size)
{
    thread_access_plainly((void *)from, size, false, CALLER);
    thread_access_plainly(to, size, true, CALLER);
    return memmove(to, from, size);
}
