/* What a process may leave in the slots. Whatever it is, the collector must write a log that reads
 * back undamaged. The input is dealt to three slots, at each pair of 0xfe bytes. */
#include "recorder/sources/slots/merger.h"
#include "tests/fuzz/log_check.h"

/* The pids are made up, so they are put in a namespace that the collector does not watch. */
static struct process *announce_unwatched(struct processes *processes, struct announcement news)
{
    news.pid_namespace |= 1;
    return processes_announce(processes, &news);
}
#define processes_announce(processes, news) announce_unwatched(processes, *(news))
#include "recorder/sources/slots/decoder_notices.c" /* NOLINT(bugprone-suspicious-include) */

#define SLOTS_USED 3

static struct intake intake;
static struct merger merger;

static void forget(void *decoder, struct process *process, int64_t time_ns)
{
    merger_forget_sender(&merger, process->source_state[0]);
    decoder_forget_sender(decoder, process->source_state[0], time_ns);
}

static struct reel_kind *declare(struct journal *journal, const char *name,
                                 enum reel_sampling sampling)
{
    struct reel_kind wanted = {.sampling = sampling, .period = 100, .name = name, .unit = "unit"};
    return journal_define_kind(journal, &wanted);
}

static void deal(const uint8_t *data, size_t size)
{
    struct intake_stream *stream = intake.streams;
    for (size_t i = 0; i < size; i++) {
        if (i + 1 < size && data[i] == 0xfe && data[i + 1] == 0xfe) {
            stream = &intake.streams[(stream - intake.streams + 1) % SLOTS_USED];
            i++;
        } else {
            fuzz_check(reel_array_push(&stream->bytes, data[i]));
        }
    }
}

static void collect(struct journal *journal)
{
    struct processes processes = {.journal = journal, .watch = -1, .on_leave = forget};
    struct decoder decoder = {
        .journal = journal,
        .processes = &processes,
        .execs = {.journal = journal},
        .cpu = declare(journal, "cpu", REEL_SAMPLING_CPU),
        .alloc = declare(journal, "alloc", REEL_SAMPLING_HEAP),
        .mapped = declare(journal, "mapped", REEL_SAMPLING_MAPPING),
        .waits = {declare(journal, "mutex", REEL_SAMPLING_WAIT)},
        .holders = {.journal = journal, .kind = declare(journal, "holder", REEL_SAMPLING_HOLD)},
        .stall_threshold_ns = 2,
        .records_wall = true,
        .first_serial = 1,
    };
    processes.context = &decoder;
    merger = (struct merger){.intake = &intake, .decoder = &decoder};
    int64_t end_ns = monotonic_ns(), next_ns;
    while ((next_ns = merger_run(&merger, end_ns, &(size_t){16})) <= end_ns) {
        processes_end_gone(&processes, next_ns - 1);
        FOR_EACH_PROCESS (process, &processes) {
            waits_publish(&((struct sender *)process->source_state[0])->waits, next_ns - 1);
            thread_notes_expire(&process->thread_notes, next_ns - 1);
        }
        holders_review(&decoder.holders, next_ns - 1);
        journal_sweep(journal);
    }
    processes_finish(&processes, end_ns);
    holders_check(&decoder.holders);
    struct reel_error error;
    fuzz_check(journal_finish(journal, end_ns, &error));
    merger_deinit(&merger);
    decoder_deinit(&decoder);
    merger.decoder = NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/dev/shm/fuzz-messages-%d.reel", getpid());
    struct reel_error error;
    struct journal *journal = journal_create(
        path, 4 << 20, &(struct reel_recording){.host = "host", .command = "command"}, "", &error);
    fuzz_check(journal);
    intake = (struct intake){0};
    deal(data, size);
    collect(journal);
    intake_deinit(&intake);
    journal_destroy(journal);
    check_log(path);
    unlink(path);
    return 0;
}
