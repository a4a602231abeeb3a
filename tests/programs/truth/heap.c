/* Allocates known amounts. A fact "KIND.FUNCTION" gives the bytes of that kind under a function. */
#include <malloc.h>

#include "tests/programs/truth/truth.h"

static void **table_of(size_t count)
{
    return map_shared(count * sizeof(void *));
}

static void report(const char *function, size_t allocated, size_t peak, size_t in_use)
{
    const char *kinds[] = {"alloc", "peak", "inuse"};
    size_t sizes[] = {allocated, peak, in_use};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s.%s", kinds[i], function);
        fact(name, (int64_t)sizes[i]);
    }
}

static void free_all(void **blocks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(blocks[i]);
}

/* The number of blocks that each of the next functions makes. */
static size_t scale(void)
{
    return strtoul(arguments[2], NULL, 10);
}

NAMED size_t leak(size_t count)
{
    uint64_t random = 1;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = 1 + next_random(&random) % 1000;
        keep(malloc(size));
        total += size;
    }
    return total;
}

NAMED size_t churn(size_t count)
{
    uint64_t random = 2;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = 1 + next_random(&random) % 1000;
        free(keep(malloc(size)));
        total += size;
    }
    return total;
}

NAMED size_t spike(size_t count)
{
    void **blocks = table_of(count);
    for (size_t i = 0; i < count; i++)
        blocks[i] = keep(malloc(600));
    free_all(blocks, count);
    return count * 600;
}

static void leak_spike_churn(void)
{
    size_t leaked = leak(scale()), spiked = spike(scale());
    report("leak", leaked, leaked, leaked);
    report("spike", spiked, spiked, 0);
    report("churn", churn(scale()), 0, 0);
}

NAMED void *one_stack(size_t size)
{
    return keep(malloc(size));
}

/* Half of the bytes are in four blocks. Scaling the stack's average size would be far off. */
static void tiny_and_huge(void)
{
    const size_t count = 2 * MIB, tiny = 32, huge = 16 * MIB;
    void **blocks = table_of(count);
    size_t total = 0, freed = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = i % (count / 4) < 1 ? huge : tiny;
        blocks[i] = one_stack(size);
        total += size;
    }
    for (size_t i = 0; i < count / 2; i++) {
        free(blocks[i]);
        freed += i % (count / 4) < 1 ? huge : tiny;
    }
    report("one_stack", total, total, total - freed);
    fact("blocks", (int64_t)count);
}

/* A sampler with a fixed step would charge everything to one of the two. */
NAMED void *small_half(void)
{
    return keep(malloc(16 * KIB));
}

NAMED void *large_half(void)
{
    return keep(malloc(48 * KIB));
}

static void in_step_with_interval(void)
{
    const size_t count = 500000;
    for (size_t i = 0; i < count; i++) {
        free(small_half());
        free(large_half());
    }
    fact("alloc.small_half", (int64_t)(count * 16 * KIB));
    fact("alloc.large_half", (int64_t)(count * 48 * KIB));
}

NAMED void *short_thread(void *unused)
{
    for (int i = 0; i < 16; i++)
        free(keep(malloc(KIB)));
    return unused;
}

/* No thread allocates much more than the interval, so a bias in its first draw would show. */
static void short_threads(void)
{
    for (int i = 0; i < 500; i++)
        run_threads(8, short_thread);
    fact("alloc.short_thread", (int64_t)(KIB * 16 * 8 * 500));
}

enum {
    HANDED_OVER = 20000
};
static void *mailbox[64];

NAMED void *produce(void *unused)
{
    for (size_t i = 0; i < HANDED_OVER; i++)
        free(
            __atomic_exchange_n(&mailbox[i % COUNT(mailbox)], keep(malloc(200)), __ATOMIC_ACQ_REL));
    return unused;
}

/* Each thread frees others' blocks, whose addresses come back at once in another thread. */
static void cross_thread(void)
{
    run_threads(4, produce);
    fact("alloc.produce", INT64_C(4) * HANDED_OVER * 200);
    fact("inuse.produce", COUNT(mailbox) * 200);
}

NAMED void *resize(void *block, size_t size)
{
    void *resized = realloc(block, size); /* NOLINT(clang-analyzer-optin.portability.UnixAPI): 0 */
    __asm__ __volatile__("" : "+r"(resized));
    return resized;
}

static void reallocs(void)
{
    void *block = resize(NULL, 100);
    memset(block, 7, 100);
    block = resize(resize(resize(block, 104), 5 * MIB), 50);
    CHECK(((char *)block)[49] == 7);
    CHECK(resize(resize(NULL, 30), 0) == NULL);
    report("resize", 100 + 104 + 5 * MIB + 50 + 30, 5 * MIB, 50);
}

NAMED void ask_too_much(void *survivor)
{
    volatile size_t too_much = SIZE_MAX / 2;
    void *untouched = &untouched;
    errno = 0;
    observe("malloc", malloc(too_much) == NULL
                          ? errno
                          : -1); /* NOLINT(clang-analyzer-unix.Malloc): it fails */
    observe("calloc", calloc(too_much, 4) == NULL ? errno : -1);
    observe("realloc", resize(survivor, too_much) == NULL ? errno : -1);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the failed realloc freed nothing */
    observe("reallocarray", reallocarray(survivor, too_much, 4) == NULL ? errno : -1);
    observe("memalign", memalign(64, too_much) == NULL);
    observe("aligned_alloc", aligned_alloc(64, too_much) == NULL);
    observe("posix_memalign", posix_memalign(&untouched, 64, too_much));
    observe("bad alignment", posix_memalign(&untouched, 3, 100));
    CHECK(untouched == &untouched);
}

static void failures(void)
{
    ask_too_much(one_stack(1000));
    report("one_stack", 1000, 1000, 1000);
    report("ask_too_much", 0, 0, 0);
}

static void **inherited;

static void free_inherited(void)
{
    free_all(inherited, 100);
    size_t leaked = leak(10);
    fact("inuse.leak", (int64_t)leaked);
}

static void forked_child_frees(void)
{
    inherited = table_of(100);
    for (size_t i = 0; i < 100; i++)
        inherited[i] = one_stack(1000);
    CHECK(wait_status(start_child(free_inherited)) == 0);
    report("one_stack", 100000, 100000, 100000);
}

NAMED void *freed_late(void)
{
    return keep(malloc(777));
}

static void many_wraps(void)
{
    void *late[100];
    size_t leaked = leak(500);
    for (size_t i = 0; i < COUNT(late); i++)
        late[i] = freed_late();
    size_t spiked = spike(1000);
    churn(scale() / 2);
    free_all(late, COUNT(late));
    churn(scale() / 2);
    fact("inuse.leak", (int64_t)leaked);
    fact("peak.leak", (int64_t)leaked);
    fact("inuse.spike", 0);
    fact("peak.spike", (int64_t)spiked);
    fact("inuse.freed_late", 0);
    fact("peak.freed_late", COUNT(late) * 777);
    fact("inuse.churn", 0);
}

static void only_leaks(void)
{
    fact("inuse.leak", (int64_t)leak(scale()));
}

MAIN(SCENARIO(leak_spike_churn), SCENARIO(tiny_and_huge), SCENARIO(in_step_with_interval),
     SCENARIO(short_threads), SCENARIO(cross_thread), SCENARIO(reallocs), SCENARIO(failures),
     SCENARIO(forked_child_frees), SCENARIO(many_wraps), SCENARIO(only_leaks))
