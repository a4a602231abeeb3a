/* Fails the Nth allocation, write or read, for every N. Each failure must be reported, leak nothing
 * (the sanitized run checks that) and leave a log with nothing wrong in it. Only the reader may
 * end the process, when memory runs out. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "format/write/writer.h"
#include "recorder/collector/journal.h"
#include "tests/unit/support/log_world.h"

enum call {
    ALLOCATION,
    WRITE,
    READ
};

/* Volatile, because the compiler takes it that malloc touches none of our variables. */
static volatile struct {
    enum call call;
    long countdown; /* the call fails when this reaches 0 */
    bool struck;
} fault;

static void arm(enum call call, long nth)
{
    fault.call = call;
    fault.countdown = nth;
    fault.struck = false;
}

static bool strikes(enum call call, int code)
{
    if (fault.call != call || fault.countdown == 0 || --fault.countdown > 0)
        return false;
    fault.struck = true;
    errno = code;
    return true;
}

/* Under ASan, the allocator behind ours is the sanitizer's. */
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
__attribute__((weak)) void *__interceptor_malloc(size_t), *__interceptor_calloc(size_t, size_t),
    *__interceptor_realloc(void *, size_t);
#define NEXT(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)

void *malloc(size_t size)
{
    return strikes(ALLOCATION, ENOMEM) ? NULL : NEXT(malloc)(size);
}

void *calloc(size_t count, size_t size)
{
    return strikes(ALLOCATION, ENOMEM) ? NULL : NEXT(calloc)(count, size);
}

void *reallocarray(void *memory, size_t count, size_t size)
{
    return strikes(ALLOCATION, ENOMEM) ? NULL : NEXT(realloc)(memory, count * size);
}

/* These do half of what they are asked, so that a failure also strikes in mid-block. */
ssize_t pwrite(int descriptor, const void *data, size_t size, off_t offset)
{
    size = size > 1200 ? size / 2 : size;
    return strikes(WRITE, ENOSPC) ? -1 : syscall(SYS_pwrite64, descriptor, data, size, offset);
}

ssize_t pread(int descriptor, void *data, size_t size, off_t offset)
{
    size = size > 1200 ? size / 2 : size;
    return strikes(READ, EIO) ? -1 : syscall(SYS_pread64, descriptor, data, size, offset);
}

enum {
    STEPS = 5200,
    STACKS = 5,
    STEPS_PER_FLUSH = 700,
};

struct cast {
    struct reel_kind *heap, *wait;
    struct reel_process *process;
    struct reel_thread *thread;
    struct reel_stack *stacks[STACKS];
};

static bool make_cast(struct reel_catalog *catalog, struct cast *cast)
{
    for (uint64_t i = 0; i < STACKS; i++)
        if (!(cast->stacks[i] = world_deep_stack(catalog, i, 3 + (uint32_t)i)))
            return false;
    return (cast->heap = world_kind(catalog, REEL_SAMPLING_HEAP, 1)) &&
           (cast->wait = world_kind(catalog, REEL_SAMPLING_WAIT, 1)) &&
           (cast->process = world_process(catalog, 1)) &&
           (cast->thread = world_thread(catalog, cast->process, 2));
}

static struct reel_event allocation(const struct cast *cast, uint64_t id)
{
    return (struct reel_event){.kind = cast->heap,
                               .thread = cast->thread,
                               .stack = cast->stacks[id % STACKS],
                               .time_ns = (int64_t)(id << 23 | reel_hash_word(id) >> 42),
                               .value = (int64_t)(reel_hash_word(id) % (UINT64_C(1) << 40))};
}

static void play(struct journal *journal, const struct cast *cast, struct reel_error *error)
{
    journal_define_kind(journal, cast->heap);
    journal_process_start(journal, cast->process);
    journal_mark(journal, "load", 5);
    journal_loss(journal, "slots_full", 2);
    journal_wait_begin(journal, &(struct reel_event){cast->wait, cast->thread, cast->stacks[0],
                                                     .time_ns = 1, .value = 1});
    for (uint64_t id = 1; id <= STEPS; id++) {
        struct reel_event event = allocation(cast, id);
        journal_alloc(journal, &event, id < 20 ? id : 20 + id % 3);
        if (id % STEPS_PER_FLUSH == 0)
            journal_flush(journal, event.time_ns, error);
    }
    journal_process_end(journal, cast->process, 0);
}

static bool record(struct reel_error *error)
{
    struct journal *journal =
        journal_create(WORLD_LOG, REEL_MIN_CAPACITY, &world_recording, "", error);
    if (!journal)
        return false;
    struct cast cast;
    bool done = make_cast(journal_catalog(journal), &cast) ||
                reel_fail(error, ENOMEM, "no memory for the definitions of " WORLD_LOG);
    if (done) {
        play(journal, &cast, error);
        done = journal_finish(journal, 0, error);
        assert_true(!done || journal_totals(journal).wrapped);
    }
    journal_destroy(journal);
    return done;
}

static void check_what_is_left(void)
{
    if (world_file_size(WORLD_LOG) == strlen("earlier"))
        return;
    struct seen_log seen;
    seen_log_read(&seen, WORLD_LOG);
    struct reel_catalog *catalog = reel_catalog_create();
    struct cast cast;
    world_require(make_cast(catalog, &cast));
    for (size_t i = 0; i < seen.events.count; i++) {
        const struct reel_event *event = &seen.events.items[i].event;
        struct reel_event truth = allocation(&cast, event->id);
        if (event->kind->sampling != REEL_SAMPLING_HEAP)
            continue;
        /* An allocation at a live address comes a nanosecond after the free that it implies. */
        truth.time_ns += event->id > 22;
        world_require(event->time_ns == truth.time_ns && event->value == truth.value);
        world_require(event->stack->depth == truth.stack->depth);
        world_require(i % 64 || world_digest(event) == world_digest(&truth));
    }
    assert_int_equal(seen.summary->finished, !fault.struck);
    assert_true(seen.events.count == 0 || seen_log_allocation(&seen, 1));
    reel_catalog_destroy(catalog);
    seen_log_close(&seen);
}

static int count_files(const char *folder)
{
    DIR *directory = opendir(folder);
    world_require(directory);
    int count = -2;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static void sweep_recording(enum call call, int code, long least)
{
    int descriptors = count_files("/proc/self/fd");
    long nth = 0;
    do {
        unlink(WORLD_LOG);
        world_save(WORLD_LOG, "earlier", strlen("earlier"));
        struct reel_error error = {0};
        arm(call, ++nth);
        bool done = record(&error);
        fault.countdown = 0;
        assert_int_equal(done, !fault.struck);
        if (!done) {
            assert_int_equal(error.code, code);
            assert_contains(error.message, WORLD_LOG);
        }
        check_what_is_left();
        assert_int_equal(count_files("."), 1);
        assert_int_equal(count_files("/proc/self/fd"), descriptors);
    } while (fault.struck);
    assert_true(nth > least);
}

static void recording_reports_each_failed_allocation(void **state)
{
    (void)state;
    sweep_recording(ALLOCATION, ENOMEM, 50);
}

static void recording_reports_each_failed_write(void **state)
{
    (void)state;
    sweep_recording(WRITE, ENOSPC, 40);
}

static bool count_event(void *context, const struct reel_event *event, struct reel_error *error)
{
    (void)event, (void)error;
    ++*(size_t *)context;
    return true;
}

static bool count_events(size_t *count, struct reel_error *error)
{
    *count = 0;
    struct reel_reader *reader = reel_reader_open(WORLD_LOG, error);
    struct reel_visitor visitor = {.event = count_event, .context = count};
    bool done = reader && reel_reader_read(reader, &visitor, error);
    reel_reader_close(reader);
    return done;
}

enum outcome {
    ENDED = 1, /* the status of out_of_memory */
    DID_WITHOUT,
    NOT_STRUCK,
    WRONG,
};

/* A leak checker has nothing to say about a process that was cut short. */
static void skip_exit_handlers(int status, void *unused)
{
    (void)unused;
    _exit(status);
}

static _Noreturn void read_and_exit(long nth, size_t expected, int messages)
{
    struct reel_error error;
    size_t count;
    dup2(messages, STDERR_FILENO);
    on_exit(skip_exit_handlers, NULL);
    arm(ALLOCATION, nth);
    if (!count_events(&count, &error) || count != expected)
        _exit(WRONG);
    _exit(fault.struck ? DID_WITHOUT : NOT_STRUCK);
}

static enum outcome read_in_child(long nth, size_t expected)
{
    int ends[2], status;
    world_require(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0)
        read_and_exit(nth, expected, ends[1]);
    close(ends[1]);
    world_require(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
    char message[100] = "";
    world_require(read(ends[0], message, sizeof message - 1) >= 0);
    close(ends[0]);
    const char *report = "stackreel: cannot read " WORLD_LOG ": out of memory\n";
    assert_string_equal(message, WEXITSTATUS(status) == ENDED ? report : "");
    return WEXITSTATUS(status);
}

static void reading_ends_at_each_failed_allocation(void **state)
{
    (void)state;
    struct reel_error error;
    size_t expected;
    world_require(record(&error) && count_events(&expected, &error));
    long endings = 0;
    enum outcome outcome;
    for (long nth = 1; (outcome = read_in_child(nth, expected)) != NOT_STRUCK; nth++) {
        /* qsort does without the memory that it asks for. */
        assert_true(outcome == ENDED || outcome == DID_WITHOUT);
        endings += outcome == ENDED;
    }
    assert_true(endings >= 40);
}

static void reading_reports_each_failed_read(void **state)
{
    (void)state;
    struct reel_error error;
    size_t expected, count;
    world_require(record(&error) && count_events(&expected, &error));
    long nth = 0;
    do {
        arm(READ, ++nth);
        bool done = count_events(&count, &error);
        fault.countdown = 0;
        assert_true(done ? count == expected : fault.struck && error.code == EIO);
        if (!done)
            assert_contains(error.message, WORLD_LOG);
    } while (fault.struck);
    assert_true(nth > 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recording_reports_each_failed_allocation),
        cmocka_unit_test(recording_reports_each_failed_write),
        cmocka_unit_test(reading_ends_at_each_failed_allocation),
        cmocka_unit_test(reading_reports_each_failed_read),
    };
    return cmocka_run_group_tests(tests, world_enter_folder, world_leave_folder);
}
