/* scripted_log OUT.reel HOST CAPACITY < script
 *
 * Writes a log with exactly the records that a test dictates, one a line, with text in hexadecimal:
 *
 *     kind NAME UNIT SAMPLING PERIOD [STATE REASON]  numbered from 0
 *     process PID END COMMAND                  numbered from 0
 *     thread PROCESS TID NAME [KEY VALUE]...   numbered from 0
 *     python NAME FILE LINE TABLE PC IS_FIRST  a frame; TABLE is a co_linetable
 *     generated NAME                           a frame of generated code
 *     library PATH LETTER                      a frame in a copy of this program
 *     event KIND THREAD STACK TIME VALUE ID FLAGS SKIP STRETCH
 *     stretch THREAD SERIAL PARENT START DURATION ID FLAGS NAME
 *     free ID TIME
 *     mark TIME NAME
 *     loss REASON COUNT [FROM TO]
 *     usage PROCESS TIME CPU RESIDENT ANONYMOUS THREADS
 *     title PROCESS TIME TEXT
 *     used CPU
 *     finish TIME   or   flush TIME
 *
 * A stack is a word of the letters a to h, root first: this program's functions fn_a to fn_h. A
 * capital letter is the same function at a second line. A number in brackets, as in a[0][1]b, is
 * one of the frames above, which count from 0. */
#include <ctype.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/catalog.h"
#include "format/write/writer.h"

enum {
    MOST = 256
};

static volatile uintptr_t pcs[2];

static __attribute__((noinline)) void note_caller(int line)
{
    pcs[line] = (uintptr_t)__builtin_return_address(0);
}

static int fn_a(void), fn_b(void), fn_c(void), fn_d(void), fn_e(void), fn_f(void), fn_g(void),
    fn_h(void);
static int (*const volatile functions[])(void) = {fn_a, fn_b, fn_c, fn_d, fn_e, fn_f, fn_g, fn_h};

/* clang-format off */
static int fn_a(void) { note_caller(0);
                        note_caller(1); return 1; }
static int fn_b(void) { note_caller(0);
                        note_caller(1); return 2; }
#define FUNCTION(name, result) static int name(void) { note_caller(0); note_caller(1); return result; }
FUNCTION(fn_c, 3) FUNCTION(fn_d, 4) FUNCTION(fn_e, 5) FUNCTION(fn_f, 6) FUNCTION(fn_g, 7) FUNCTION(fn_h, 8)

static struct reel_catalog *catalog;
/* clang-format on */
static struct reel_writer *writer;
static struct reel_module *module;
static struct reel_kind *kinds[MOST];
static struct reel_process *processes[MOST];
static struct reel_thread *threads[MOST];
static struct reel_frame *listed[REEL_MAX_DEPTH];
static size_t kind_count, process_count, thread_count, listed_count;
static char *rest;

static char *word(void)
{
    char *next = strsep(&rest, " \n");
    if (!next)
        abort();
    return next;
}

static int64_t number(void)
{
    return strtoll(word(), NULL, 10);
}

static char *decode(char *digits)
{
    size_t size = strlen(digits) / 2;
    for (size_t i = 0; i < size; i++)
        digits[i] = (char)strtol((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    digits[size] = '\0';
    return digits;
}

static char *text(void)
{
    return decode(word());
}

static void read_kind(void)
{
    struct reel_kind kind = {.name = text()};
    kind.unit = text();
    kind.sampling = (enum reel_sampling)number();
    kind.period = (uint64_t)number();
    if (rest && *rest) {
        kind.state = (enum reel_state)number();
        kind.reason = text();
    }
    reel_writer_kind(writer, kinds[kind_count++] = reel_catalog_kind(catalog, &kind));
}

static void read_process(void)
{
    struct reel_process process = {.serial = process_count + 1, .pid = (uint32_t)number()};
    process.end_ns = number();
    process.command = text();
    reel_writer_process(writer,
                        processes[process_count++] = reel_catalog_process(catalog, &process));
}

static void read_thread(void)
{
    struct reel_label labels[REEL_MAX_LABELS];
    struct reel_thread thread = {.process = processes[number()], .labels = labels};
    thread.tid = (uint32_t)number();
    thread.name = text();
    for (; rest && *rest; thread.label_count++) {
        labels[thread.label_count].key = text();
        labels[thread.label_count].value = text();
    }
    threads[thread_count++] = reel_catalog_thread(catalog, &thread);
}

static void read_python(void)
{
    struct reel_module code = {.flags = REEL_MODULE_PYTHON, .symbol = text()};
    code.path = text();
    code.first_line = (uint32_t)number();
    char *table = word();
    code.line_table_size = (uint32_t)(strlen(table) / 2);
    code.line_table = (const uint8_t *)decode(table);
    uint64_t pc = (uint64_t)number();
    listed[listed_count++] =
        reel_catalog_frame(catalog, reel_catalog_module(catalog, &code), pc, number());
}

static void read_generated(void)
{
    uint64_t start = 4096 * (listed_count + 1);
    struct reel_module code = {
        .start = start, .end = start + 16, .flags = REEL_MODULE_JIT, .path = "", .symbol = text()};
    listed[listed_count++] =
        reel_catalog_frame(catalog, reel_catalog_module(catalog, &code), start + 8, false);
}

static struct reel_frame *native_frame(struct reel_module *binary, char letter)
{
    functions[tolower(letter) - 'a']();
    return reel_catalog_frame(catalog, binary, pcs[!!isupper(letter)], false);
}

static void read_library(void)
{
    struct reel_module copy = {
        .start = module->start, .end = module->end, .bias = module->bias, .path = text()};
    listed[listed_count++] = native_frame(reel_catalog_module(catalog, &copy), *word());
}

static struct reel_stack *read_stack(void)
{
    static struct reel_frame *frames[REEL_MAX_DEPTH];
    struct reel_frame **end = frames + REEL_MAX_DEPTH, **leaf = end;
    for (char *at = word(); *at; at++)
        *--leaf = *at == '[' ? listed[strtol(at + 1, &at, 10)] : native_frame(module, *at);
    return reel_catalog_stack(catalog, leaf, (uint32_t)(end - leaf), REEL_ENDING_ROOT);
}

static void read_event(void)
{
    struct reel_event event = {.kind = kinds[number()]};
    event.thread = threads[number()];
    event.stack = read_stack();
    event.time_ns = number();
    event.value = number();
    event.id = (uint64_t)number();
    event.flags = (uint32_t)number();
    event.skip = (uint32_t)number();
    event.stretch = rest && *rest ? (uint64_t)number() : 0;
    if (event.flags & REEL_EVENT_CARRIED)
        reel_writer_try_carry(writer, REEL_CARRY_LIVE, &event, -1);
    else
        reel_writer_event(writer, &event);
}

static void read_stretch(void)
{
    struct reel_stretch stretch = {.thread = threads[number()]};
    stretch.serial = (uint64_t)number();
    stretch.parent_serial = (uint64_t)number();
    stretch.start_ns = number();
    stretch.duration_ns = number();
    stretch.id = (uint64_t)number();
    stretch.flags = (uint32_t)number();
    stretch.name = text();
    reel_writer_stretch(writer, &stretch);
}

static void read_loss(void)
{
    static char reasons[MOST][REEL_MAX_NAME + 1];
    static size_t count;
    snprintf(reasons[count], sizeof reasons[count], "%s", text());
    struct reel_loss loss = {reasons[count++], .count = (uint64_t)number()};
    if (rest && *rest) {
        loss.from_ns = number();
        loss.to_ns = number();
    }
    reel_writer_add_timed_loss(writer, &loss);
}

static void read_usage(void)
{
    struct reel_usage usage = {.process = processes[number()]};
    usage.time_ns = number();
    usage.cpu_ns = number();
    usage.rss_bytes = number();
    usage.anonymous_bytes = number();
    usage.threads = (uint32_t)number();
    reel_writer_usage(writer, &usage);
}

static bool obey(const char *verb, struct reel_error *error)
{
    if (strcmp(verb, "kind") == 0) {
        read_kind();
    } else if (strcmp(verb, "process") == 0) {
        read_process();
    } else if (strcmp(verb, "thread") == 0) {
        read_thread();
    } else if (strcmp(verb, "python") == 0) {
        read_python();
    } else if (strcmp(verb, "generated") == 0) {
        read_generated();
    } else if (strcmp(verb, "library") == 0) {
        read_library();
    } else if (strcmp(verb, "event") == 0) {
        read_event();
    } else if (strcmp(verb, "stretch") == 0) {
        read_stretch();
    } else if (strcmp(verb, "free") == 0) {
        uint64_t id = (uint64_t)number();
        reel_writer_free(writer, id, number());
    } else if (strcmp(verb, "mark") == 0) {
        int64_t time_ns = number();
        reel_writer_mark(writer, &(struct reel_mark){time_ns, text()});
    } else if (strcmp(verb, "loss") == 0) {
        read_loss();
    } else if (strcmp(verb, "usage") == 0) {
        read_usage();
    } else if (strcmp(verb, "title") == 0) {
        struct reel_title title = {.process = processes[number()]};
        title.from_ns = number();
        title.text = text();
        reel_writer_title(writer, &title);
    } else if (strcmp(verb, "used") == 0) {
        reel_writer_cpu_used(writer, number());
    } else {
        return (strcmp(verb, "flush") == 0 ? reel_writer_flush
                                           : reel_writer_finish)(writer, number(), error);
    }
    return true;
}

int main(int argc, char **argv)
{
    static char path[PATH_MAX], line[REEL_MAX_DEPTH + 4096];
    if (argc != 4 || !realpath(argv[0], path))
        return 2;
    catalog = reel_catalog_create();
    struct dl_find_object self;
    _dl_find_object(main, &self);
    module = reel_catalog_module(catalog, &(struct reel_module){
                                              .start = (uintptr_t)self.dlfo_map_start,
                                              .end = (uintptr_t)self.dlfo_map_end,
                                              .bias = self.dlfo_link_map->l_addr,
                                              .flags = REEL_MODULE_MAIN,
                                              .path = path,
                                          });
    struct reel_error error;
    struct reel_recording recording = {argv[2], "scripted", 1700000000000000000, EM_NONE};
    writer = reel_writer_create(argv[1], strtoull(argv[3], NULL, 10), &recording, "", &error);
    bool ok = writer;
    while (ok && (rest = fgets(line, sizeof line, stdin)))
        ok = obey(word(), &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    return !ok;
}
