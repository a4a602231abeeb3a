/* The usual litmus tests, which check the model itself. Each fails if its weak outcome is reached.
 */
#include <stdatomic.h>

#include "tests/model/model.h"

static _Atomic int x, y;
static int first, second, plain;

static int get(_Atomic int *variable)
{
    return atomic_load_explicit(variable, memory_order_acquire);
}

static void put(_Atomic int *variable, int value)
{
    atomic_store_explicit(variable, value, memory_order_release);
}

/* clang-format off */
static void send(void) { put(&x, 1); put(&y, 1); }
static void receive(void) { first = get(&y); second = get(&x); }

static void send_plain(void) { plain = 1; put(&y, 1); }
static void receive_plain(void) { first = get(&y); second = first && plain; }

static void store_x_load_y(void) { put(&x, 1); first = get(&y); }
static void store_y_load_x(void) { put(&y, 1); second = get(&x); }

static void load_x_store_y(void) { first = get(&x); put(&y, 1); }
static void load_y_store_x(void) { second = get(&y); put(&x, 1); }

static void copy_x_to_y(void) { first = get(&x); put(&y, first); }
static void copy_y_to_x(void) { second = get(&y); put(&x, second); }

static void store_x_then_y(void) { put(&x, 1); put(&y, 2); }
static void store_y_then_x(void) { put(&y, 1); put(&x, 2); }

static void load_x_twice(void) { first = get(&x); second = get(&x); }

static void count_first(void) { first = atomic_fetch_add_explicit(&x, 1, memory_order_relaxed); }
static void count_second(void) { second = atomic_fetch_add_explicit(&x, 1, memory_order_relaxed); }

static void not_only_first(void) { model_expect(!first || second, "weak outcome"); }
static void not_neither(void) { model_expect(first || second, "weak outcome"); }
static void not_both(void) { model_expect(!first || !second, "weak outcome"); }
static void not_both_earlier(void) { model_expect(x == 2 || y == 2, "weak outcome"); }
/* clang-format on */

const struct scenario litmus_scenarios[] = {
    {"message_passing", NULL, {{send}, {receive}}, not_only_first},
    {"plain_message_passing", NULL, {{send_plain}, {receive_plain}}, not_only_first},
    {"store_buffering", NULL, {{store_x_load_y}, {store_y_load_x}}, not_neither},
    {"load_buffering", NULL, {{load_x_store_y}, {load_y_store_x}}, not_both},
    {"load_buffering_with_one_copy", NULL, {{load_x_store_y}, {copy_y_to_x}}, not_both},
    {"thin_air", NULL, {{copy_x_to_y}, {copy_y_to_x}}, not_both},
    {"two_plus_two_stores", NULL, {{store_x_then_y}, {store_y_then_x}}, not_both_earlier},
    {"read_coherence", NULL, {{send}, {load_x_twice}}, not_only_first},
    {"atomicity", NULL, {{count_first}, {count_second}}, not_neither},
    {0},
};
