/* churning_log OUT.reel CAPACITY < counts
 *
 * Writes the log of a server whose workers come and go. Each number that it reads is how many more
 * workers to log; it then flushes, and prints the number of CPU samples so far. The log is finished
 * at the end of the input.
 *
 * A worker is a process that lives for 10 ms, with this program at an address of its own and a
 * thread whose name and label are its own. It has 100 CPU samples of 100 us, in 10
 * spans named "request". It allocates 10 blocks of 100 bytes, leaks one, and ends inside a wait.
 * No two samples have the same stack. */
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/catalog.h"
#include "format/write/writer.h"

enum {
    SPANS = 10,
    SAMPLES_IN_SPAN = 10,
    SAMPLE_NS = 100000,
    LIFE_NS = SPANS * SAMPLES_IN_SPAN * SAMPLE_NS,
    DEPTH = 12,
};

static volatile uintptr_t last_pc;

static __attribute__((noinline)) void note_caller(void)
{
    last_pc = (uintptr_t)__builtin_return_address(0);
}

/* clang-format off */
#define FUNCTION(name, result) static int name(void) { note_caller(); return result; }
FUNCTION(parse, 1) FUNCTION(route, 2) FUNCTION(render, 3) FUNCTION(compress, 4)

static int (*const volatile functions[])(void) = {parse, route, render, compress};
/* clang-format on */

static struct reel_catalog *catalog;
static struct reel_writer *writer;
static struct reel_module program;
static struct reel_kind *cpu, *heap, *block;
static uint64_t workers, samples, stretches, blocks;

static struct reel_kind *make_kind(struct reel_kind kind)
{
    struct reel_kind *made = reel_catalog_kind(catalog, &kind);
    reel_writer_kind(writer, made);
    return made;
}

static struct reel_stack *make_stack(uint64_t number)
{
    uint64_t shift = workers << 24;
    struct reel_module moved = program;
    moved.start += shift;
    moved.end += shift;
    moved.bias += shift;
    struct reel_module *module = reel_catalog_module(catalog, &moved);
    struct reel_frame *frames[DEPTH];
    for (int i = 0; i < DEPTH; i++, number /= 4) {
        functions[number % 4]();
        frames[i] = reel_catalog_frame(catalog, module, last_pc + shift, false);
    }
    return reel_catalog_stack(catalog, frames, DEPTH, REEL_ENDING_ROOT);
}

static void write_span(struct reel_thread *thread, int64_t start_ns, bool leaks)
{
    struct reel_event event = {.thread = thread, .stretch = ++stretches};
    for (int i = 0; i < SAMPLES_IN_SPAN; i++) {
        event.kind = cpu;
        event.stack = make_stack(samples++);
        event.time_ns = start_ns + (int64_t)i * SAMPLE_NS;
        event.value = SAMPLE_NS;
        reel_writer_event(writer, &event);
    }
    event.kind = heap;
    event.value = 100;
    event.id = ++blocks;
    reel_writer_event(writer, &event);
    if (!leaks)
        reel_writer_free(writer, event.id, event.time_ns + 1);
    reel_writer_stretch(writer, &(struct reel_stretch){thread, "request", .serial = stretches,
                                                       .start_ns = start_ns,
                                                       .duration_ns = LIFE_NS / SPANS});
}

static void write_worker(void)
{
    int64_t start_ns = (int64_t)workers++ * LIFE_NS;
    char name[32];
    snprintf(name, sizeof name, "worker-%llu", (unsigned long long)workers);
    struct reel_process *process =
        reel_catalog_process(catalog, &(struct reel_process){.serial = workers,
                                                             .pid = (uint32_t)workers,
                                                             .start_ns = start_ns,
                                                             .end_ns = -1,
                                                             .command = name});
    reel_writer_process(writer, process);
    struct reel_thread *thread = reel_catalog_thread(
        catalog, &(struct reel_thread){.process = process,
                                       .tid = process->pid,
                                       .name = name,
                                       .label_count = 1,
                                       .labels = &(struct reel_label){"job", name}});
    for (int i = 0; i < SPANS; i++)
        write_span(thread, start_ns + (int64_t)i * (LIFE_NS / SPANS), i == 0);
    process->end_ns = start_ns + LIFE_NS;
    reel_writer_event(writer,
                      &(struct reel_event){block, thread, make_stack(0), process->end_ns - 10,
                                           .flags = REEL_EVENT_OPEN, .id = workers});
    reel_writer_usage(writer, &(struct reel_usage){process, .time_ns = process->end_ns});
    reel_writer_process(writer, process);
}

static bool write_log(struct reel_error *error)
{
    cpu = make_kind(
        (struct reel_kind){.sampling = REEL_SAMPLING_CPU, SAMPLE_NS, "cpu", "nanoseconds"});
    heap = make_kind((struct reel_kind){.sampling = REEL_SAMPLING_HEAP, 1, "alloc", "bytes"});
    block =
        make_kind((struct reel_kind){.sampling = REEL_SAMPLING_WAIT, 0, "block", "nanoseconds"});
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        for (long count = strtol(line, NULL, 10); count > 0; count--) {
            write_worker();
            reel_writer_forget(writer);
            reel_catalog_sweep(catalog);
        }
        if (!reel_writer_flush(writer, (int64_t)workers * LIFE_NS, error))
            return false;
        printf("%llu\n", (unsigned long long)samples);
        fflush(stdout);
    }
    return reel_writer_finish(writer, (int64_t)workers * LIFE_NS, error);
}

int main(int argc, char **argv)
{
    static char path[PATH_MAX];
    if (argc != 3 || !realpath("/proc/self/exe", path))
        return 2;
    struct dl_find_object self;
    _dl_find_object(main, &self);
    program = (struct reel_module){.start = (uintptr_t)self.dlfo_map_start,
                                   .end = (uintptr_t)self.dlfo_map_end,
                                   .bias = self.dlfo_link_map->l_addr,
                                   .flags = REEL_MODULE_MAIN,
                                   .path = path};
    catalog = reel_catalog_create();
    struct reel_error error;
    writer = reel_writer_create(argv[1], strtoull(argv[2], NULL, 10),
                                &(struct reel_recording){.host = "web1", .command = "server"}, "",
                                &error);
    if (writer && write_log(&error))
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
