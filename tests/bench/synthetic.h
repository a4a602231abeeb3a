/* What the writers of synthetic logs share.
 *
 * The PCs are return addresses in the program's own 2,048 functions, a quarter of them inside an
 * inlined call. Stacks are 12 to 36 machine frames deep, and each branches off the outer half or
 * more of an earlier one. */
#ifndef STACKREEL_TESTS_BENCH_SYNTHETIC_H
#define STACKREEL_TESTS_BENCH_SYNTHETIC_H

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/array.h"
#include "common/units.h"
#include "format/catalog.h"
#include "format/write/writer.h"

enum {
    LEAST_DEPTH = 12,
    MOST_DEPTH = 36,
    CALLEES = 8,
    LIVE_BLOCKS = 50000,
};

static volatile uintptr_t last_pc;

static __attribute__((noinline)) void note_caller(void)
{
    last_pc = (uintptr_t)__builtin_return_address(0);
}

static inline __attribute__((always_inline)) void inlined_step(void)
{
    note_caller();
}

/* clang-format off */
#define TIMES_8(m, n) m(n##0) m(n##1) m(n##2) m(n##3) m(n##4) m(n##5) m(n##6) m(n##7)
#define TIMES_64(m, n) TIMES_8(m, n##0) TIMES_8(m, n##1) TIMES_8(m, n##2) TIMES_8(m, n##3) \
                       TIMES_8(m, n##4) TIMES_8(m, n##5) TIMES_8(m, n##6) TIMES_8(m, n##7)
#define TIMES_512(m, n) TIMES_64(m, n##0) TIMES_64(m, n##1) TIMES_64(m, n##2) TIMES_64(m, n##3) \
                        TIMES_64(m, n##4) TIMES_64(m, n##5) TIMES_64(m, n##6) TIMES_64(m, n##7)
/* The result differs in each, so that no two are folded into one. */
#define PLAIN(n) static int server_function_##n(void) { note_caller(); return n; }
#define INLINING(n) static int server_function_##n(void) { inlined_step(); return n; }
#define ENTRY(n) server_function_##n,

TIMES_512(PLAIN, 1) TIMES_512(PLAIN, 2) TIMES_512(PLAIN, 3) TIMES_512(INLINING, 4)

static int (*const functions[])(void) = {
    TIMES_512(ENTRY, 1) TIMES_512(ENTRY, 2) TIMES_512(ENTRY, 3) TIMES_512(ENTRY, 4)};
/* clang-format on */

#define FUNCTIONS REEL_COUNT_OF(functions)

struct path {
    uint16_t depth;
    uint16_t functions[MOST_DEPTH]; /* root first */
    struct reel_stack *stack;
};

static struct reel_catalog *catalog;
static char host[32] = "synthetic";

static void *checked(void *pointer, const char *problem)
{
    if (pointer)
        return pointer;
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, problem);
    exit(1);
}

#define allocated(pointer) checked(pointer, "out of memory")

static uint64_t random_state = 1;

static uint64_t random_below(uint64_t limit)
{
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (random_state >> 24) % limit;
}

static int describe_executable(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct reel_module *module = argument;
    module->bias = info->dlpi_addr;
    module->start = UINT64_MAX;
    for (const ElfW(Phdr) *at = info->dlpi_phdr; at < info->dlpi_phdr + info->dlpi_phnum; at++) {
        if (at->p_type != PT_LOAD)
            continue;
        if (module->start == UINT64_MAX)
            module->start = info->dlpi_addr + at->p_vaddr;
        module->end = info->dlpi_addr + at->p_vaddr + at->p_memsz;
    }
    return 1;
}

static void make_frames(struct reel_frame **frames)
{
    char path[PATH_MAX];
    struct reel_module executable = {.flags = REEL_MODULE_MAIN, .path = path};
    checked(realpath("/proc/self/exe", path), "cannot find its own executable");
    dl_iterate_phdr(describe_executable, &executable);
    struct reel_module *module = allocated(reel_catalog_module(catalog, &executable));
    for (size_t i = 0; i < FUNCTIONS; i++) {
        functions[i]();
        frames[i] = allocated(reel_catalog_frame(catalog, module, last_pc, false));
    }
}

static struct path *make_paths(size_t count)
{
    struct reel_frame *frames[FUNCTIONS], *leaf_first[MOST_DEPTH];
    make_frames(frames);
    struct path *paths = allocated(calloc(count, sizeof *paths));
    for (size_t made = 0; made < count;) {
        struct path path = made ? paths[random_below(made)] : (struct path){.depth = 1};
        size_t shared = path.depth - random_below(path.depth / 2u + 1);
        path.depth = (uint16_t)(LEAST_DEPTH + random_below(MOST_DEPTH - LEAST_DEPTH + 1));
        for (size_t level = shared; level < path.depth; level++)
            path.functions[level] = (uint16_t)((path.functions[level - 1] * (size_t)389 +
                                                251 * random_below(CALLEES) + 1) %
                                               FUNCTIONS);
        for (size_t level = 0; level < path.depth; level++)
            leaf_first[path.depth - 1 - level] = frames[path.functions[level]];
        path.stack =
            allocated(reel_catalog_stack(catalog, leaf_first, path.depth, REEL_ENDING_ROOT));
        if (!path.stack->object.holders) /* otherwise an earlier path is the same */
            paths[made++] = path;
        reel_hold(path.stack);
    }
    return paths;
}

static struct reel_kind *make_kind(struct reel_writer *writer, struct reel_kind kind)
{
    struct reel_kind *made = allocated(reel_catalog_kind(catalog, &kind));
    reel_writer_kind(writer, made);
    return made;
}

/* Allocates, in the place of a random earlier block. */
static void allocate(struct reel_writer *writer, struct reel_event *event, size_t stack)
{
    static uint64_t live[LIVE_BLOCKS], last_id;
    uint64_t *place = &live[random_below(LIVE_BLOCKS)];
    if (*place)
        reel_writer_free(writer, *place, event->time_ns - 1);
    event->id = *place = ++last_id;
    event->value = (int64_t)16 << stack % 16;
}

static struct reel_writer *begin_log(const char *path, uint64_t events)
{
    catalog = allocated(reel_catalog_create());
    struct reel_error error;
    struct reel_recording recording = {.host = host, .command = "server"};
    uint64_t never_wraps = REEL_MIN_CAPACITY * UINT64_C(16) + events * 512;
    return checked(reel_writer_create(path, never_wraps, &recording, "", &error), error.message);
}

static void end_log(struct reel_writer *writer, int64_t end_ns)
{
    struct reel_error error;
    if (!reel_writer_finish(writer, end_ns, &error))
        checked(NULL, error.message);
    reel_writer_destroy(writer);
    reel_catalog_destroy(catalog);
}

#endif
