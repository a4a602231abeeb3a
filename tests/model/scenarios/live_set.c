/* Blocks of one bucket come and go. A sampled block's free must be found, and no other's. */
#include "recorder/host/interpose/live_set.h"
#include "recorder/host/memory.h"
#include "tests/model/model.h"

/* All of them fall into the first bucket. */
enum {
    FIRST_BLOCK = 16,
    SECOND_BLOCK = 32,
    THIRD_BLOCK = 48,
    UNSAMPLED_BLOCK = 64,
};

bool sr_memory_can_spare(size_t size)
{
    return size;
}

void *sr_memory_take(size_t size)
{
    static _Alignas(64) char first_bucket[64];
    (void)size;
    return first_bucket;
}

static void start(void)
{
    sr_live_set_start(false);
}

static bool is_found(uintptr_t block)
{
    return sr_live_set_may_hold(block) && sr_live_set_remove(block);
}

static void add_and_remove(uintptr_t block)
{
    for (int i = 0; i <= model_is_deep(); i++) {
        sr_live_set_add(block);
        model_expect(is_found(block), "a free is missed");
    }
}

static void churn_first(void)
{
    add_and_remove(FIRST_BLOCK);
}

static void churn_second(void)
{
    add_and_remove(SECOND_BLOCK);
    sr_live_set_add(THIRD_BLOCK);
}

static void start_and_add(void)
{
    start();
    sr_live_set_add(THIRD_BLOCK);
}

static void free_unsampled(void)
{
    model_expect(!is_found(UNSAMPLED_BLOCK), "a free is made up");
}

static void only_third_is_left(void)
{
    model_expect(is_found(THIRD_BLOCK), "a free is missed");
    model_expect(!sr_live_set_may_hold(FIRST_BLOCK), "a bit stays set");
}

const struct scenario live_set_scenarios[] = {
    {"live_set", start, {{churn_first}, {churn_second}}, only_third_is_left},
    {"live_set_start", NULL, {{start_and_add}, {free_unsampled}}, only_third_is_left},
    {0},
};
