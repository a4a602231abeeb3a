#include "tests/unit/support/log_world.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MODULE_COUNT = 4
};

const struct reel_recording world_recording = {"db-7", "server --port 8080", 1700000000123456789,
                                               EM_AARCH64};

static char folder[4096];

void world_fail(const char *condition, const char *file, int line)
{
    _assert_true(false, condition, file, line);
    abort();
}

int world_enter_folder(void **state)
{
    (void)state;
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/stackreel-test-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int world_leave_folder(void **state)
{
    (void)state;
    return chdir("/") || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

uint64_t world_random(uint64_t *seed, uint64_t bound)
{
    *seed += 0x9e3779b97f4a7c15u;
    return reel_hash_word(*seed) % bound;
}

struct reel_kind *world_kind(struct reel_catalog *catalog, enum reel_sampling sampling,
                             uint64_t period)
{
    static const char *const names[] = {"request", "cpu", "alloc", "block"};
    static const char *const units[] = {"count", "nanoseconds", "bytes", "nanoseconds"};
    return reel_catalog_kind(catalog, &(struct reel_kind){.sampling = sampling,
                                                          .period = period,
                                                          .name = names[sampling],
                                                          .unit = units[sampling]});
}

struct reel_process *world_process(struct reel_catalog *catalog, uint64_t serial)
{
    char command[32];
    snprintf(command, sizeof command, "worker %d", (int)serial);
    return reel_catalog_process(catalog, &(struct reel_process){.serial = serial,
                                                                .pid = 1000 + (uint32_t)serial / 2,
                                                                .parent_pid = 999,
                                                                .start_ns = (int64_t)serial,
                                                                .end_ns = -1,
                                                                .command = command});
}

struct reel_thread *world_thread(struct reel_catalog *catalog, struct reel_process *process,
                                 uint64_t number)
{
    char name[32];
    snprintf(name, sizeof name, "pool-%d", (int)number);
    struct reel_label labels[] = {{"route", name}, {"tenant", "caf\xc3\xa9"}};
    struct reel_thread thread = {.process = process,
                                 .tid = 5000 + (uint32_t)number / 2,
                                 .label_count = (uint32_t)(number % 3),
                                 .name = name,
                                 .labels = labels};
    return process ? reel_catalog_thread(catalog, &thread) : NULL;
}

/* The last two lie at the same addresses, as after dlclose and dlopen. */
static bool make_modules(struct reel_catalog *catalog, struct reel_module **modules)
{
    static const struct reel_module patterns[MODULE_COUNT] = {
        {{0},
         0x400000,
         0x900000,
         0,
         81920,
         1700000000000000001,
         REEL_MODULE_MAIN,
         {0},
         "/srv/a",
         .symbol = NULL},
        {{0},
         0xffffffffff600000,
         0xffffffffff601000,
         UINT64_MAX,
         0,
         0,
         4,
         {8, "12345678"},
         "[vdso]",
         .symbol = NULL},
        {{0},
         0x7f0000001000,
         0x7f0000400000,
         0x7f0000000000,
         0,
         0,
         0,
         {20, "one\0two"},
         "/lib/b.so",
         .symbol = NULL},
        {{0},
         0x7f0000001000,
         0x7f0000400000,
         0x7f0000000000,
         0,
         0,
         0,
         {20, "one\0six"},
         "/lib/b.so",
         .symbol = NULL},
    };
    for (int i = 0; i < MODULE_COUNT; i++)
        if (!(modules[i] = reel_catalog_module(catalog, &patterns[i])))
            return false;
    return true;
}

/* Walks from the root, turning by one digit of `number` at every third frame, so that stacks share
 * their roots to every degree. */
struct reel_stack *world_deep_stack(struct reel_catalog *catalog, uint64_t number, uint32_t depth)
{
    static struct reel_frame *frames[REEL_MAX_DEPTH];
    struct reel_module *modules[MODULE_COUNT + 1] = {0};
    if (!make_modules(catalog, modules))
        return NULL;
    uint64_t seed = 0, turns = number;
    for (uint32_t i = depth; i-- > 0;) {
        if ((depth - i) % 3 == 0) {
            seed += turns % 3 * 1000003;
            turns /= 3;
        }
        struct reel_module *module = modules[world_random(&seed, MODULE_COUNT + 1)];
        uint64_t offset = world_random(&seed, 40) * 977 - 1;
        frames[i] = reel_catalog_frame(catalog, module, (module ? module->start : 0) + offset,
                                       i == 0 && number % 2);
        if (!frames[i])
            return NULL;
    }
    return reel_catalog_stack(catalog, frames, depth, (enum reel_ending)(number % 4));
}

struct reel_stack *world_stack(struct reel_catalog *catalog, uint64_t number)
{
    return world_deep_stack(catalog, number, (uint32_t)(reel_hash_word(number) % 24));
}

#define MIX(hash, ...)                                                                             \
    reel_hash_bytes((uint64_t[]){__VA_ARGS__}, sizeof(uint64_t[]){__VA_ARGS__}, hash)

static uint64_t digest_frame(uint64_t hash, const struct reel_frame *frame)
{
    const struct reel_module *module = frame->module;
    hash = MIX(hash, frame->pc, frame->exact);
    if (!module || (module->flags & REEL_MODULE_JIT)) /* as the reader gives it */
        return hash;
    hash = MIX(hash, module->start, module->end, module->bias, module->file_size,
               module->file_mtime_ns, module->flags);
    hash = reel_hash_bytes(module->build_id.bytes, module->build_id.size, hash);
    return reel_hash_text(module->path, hash);
}

uint64_t world_digest(const struct reel_event *event)
{
    const struct reel_thread *thread = event->thread;
    const struct reel_process *process = thread->process;
    uint64_t hash = MIX(0, (uint64_t)event->time_ns, (uint64_t)event->value, event->skip,
                        event->stretch, event->kind->sampling, event->kind->period, thread->tid,
                        process->serial, process->pid, process->parent_pid,
                        (uint64_t)process->start_ns, event->stack->ending, event->stack->depth);
    const char *texts[] = {event->kind->name, event->kind->unit, thread->name, process->command};
    for (size_t i = 0; i < REEL_COUNT_OF(texts); i++)
        hash = reel_hash_text(texts[i], hash);
    for (uint32_t i = 0; i < thread->label_count; i++)
        hash = reel_hash_text(thread->labels[i].value, reel_hash_text(thread->labels[i].key, hash));
    for (uint32_t i = 0; i < event->stack->depth; i++)
        hash = digest_frame(hash, event->stack->frames[i]);
    return hash;
}

const struct seen_event *seen_log_allocation(const struct seen_log *log, uint64_t id)
{
    uintptr_t item = reel_table_find(&log->allocations, reel_hash_word(id));
    return item ? &log->events.items[item - 1] : NULL;
}

static bool see_event(void *context, const struct reel_event *event, struct reel_error *error)
{
    struct seen_log *log = context;
    bool allocates = event->kind->sampling == REEL_SAMPLING_HEAP;
    world_require(!allocates || !seen_log_allocation(log, event->id));
    if (reel_array_push(&log->events, (struct seen_event){*event, -1}) &&
        (!allocates ||
         reel_table_add(&log->allocations, reel_hash_word(event->id), log->events.count)))
        return true;
    return reel_fail(error, ENOMEM, "the test is out of memory");
}

static bool see_free(void *context, uint64_t id, int64_t time_ns, struct reel_error *error)
{
    (void)error;
    struct seen_event *seen = (struct seen_event *)seen_log_allocation(context, id);
    if (seen) {
        world_require(seen->free_ns < 0 || seen->free_ns == time_ns);
        seen->free_ns = time_ns;
    }
    return true;
}

bool seen_log_try(struct seen_log *log, const char *path)
{
    *log = (struct seen_log){0};
    log->reader = reel_reader_open(path, &log->error);
    if (!log->reader)
        return false;
    log->summary = reel_reader_summary(log->reader);
    return reel_reader_read(log->reader, &(struct reel_visitor){see_event, see_free, log, NULL},
                            &log->error);
}

void seen_log_read(struct seen_log *log, const char *path)
{
    if (!seen_log_try(log, path))
        world_fail(log->error.message, __FILE__, __LINE__);
}

void seen_log_close(struct seen_log *log)
{
    reel_reader_close(log->reader);
    reel_table_deinit(&log->allocations);
    free(log->events.items);
}

uint64_t seen_log_loss(const struct seen_log *log, const char *reason)
{
    for (size_t i = 0; i < log->summary->loss_count; i++)
        if (strcmp(log->summary->losses[i].reason, reason) == 0)
            return log->summary->losses[i].count;
    return 0;
}

uint64_t world_file_size(const char *path)
{
    struct stat status;
    world_require(stat(path, &status) == 0);
    return (uint64_t)status.st_size;
}

uint8_t *world_load(const char *path, size_t *size)
{
    *size = world_file_size(path);
    uint8_t *bytes = malloc(*size + 1);
    int descriptor = open(path, O_RDONLY);
    world_require(bytes && descriptor >= 0 && read(descriptor, bytes, *size) == (ssize_t)*size);
    close(descriptor);
    return bytes;
}

/* Without O_TRUNC, which makes some file systems wait for the disk. */
void world_save(const char *path, const void *bytes, size_t size)
{
    int descriptor = open(path, O_WRONLY | O_CREAT, 0600);
    world_require(descriptor >= 0 && write(descriptor, bytes, size) == (ssize_t)size);
    world_require(ftruncate(descriptor, (off_t)size) == 0);
    close(descriptor);
}
