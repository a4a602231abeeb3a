#include "format/model.h"

#include <string.h>

#include "common/array.h"

static const struct {
    const char *reason;
    const char *meaning;
} meanings[] = {
    /* From the recorder. */
    {"calls_refused",
     "Calls to the C API were ignored: an unknown kind, too long a text, too many labels, "
     "or a label set by a signal handler while another was being set."},
    {"cpu_unsampled_ns", "This much CPU time was spent where no sample could be taken, so cpu "
                         "totals are too low by it."},
    {"events_dropped", "Events came faster than the collector took them and were dropped, so "
                       "totals are too low. Use --lossless, or sample less."},
    {"exec_not_followed", "Programs were started that could not load the recorder (static, setuid, "
                          "sandboxed, or the library was unreadable to them)."},
    {"frees_dropped", "Frees came faster than the collector took them and were dropped, so inuse "
                      "and peak are too high. Use --lossless, or raise --heap-interval."},
    {"heap_not_interposed", "Processes have an allocator that is linked in or comes before "
                            "libstackreel, so their allocations are missing."},
    {"processes_sandboxed",
     "Processes installed a seccomp filter that forbids calls of the recorder's, "
     "so their later events are missing, in part or whole."},
    {"recorder_out_of_memory", "Events went unrecorded, as the recorder had used up its "
                               "share of the program's memory. Raise `ulimit -v`."},
    {"shared_memory_damaged",
     "The program wrote over the recorder's shared memory, and what was there was discarded."},
    {"system_time_misplaced_ns",
     "This much system time is charged to the user code that ran after it: no signal could safely "
     "be sent in a system call (a static library, a sanitizer or Linux before 5.10)."},
    {"threads_not_sampled",
     "These threads could not safely be sent signals (Go, valgrind, or a tight "
     "limit on memory or pending signals), so their CPU time is missing."},
    {"waits_not_interposed", "Processes linked libstackreel statically or loaded it with dlopen, "
                             "so their waits are missing. ThreadSanitizer hides only lock waits."},

    /* From sampling from outside. */
    {"attach_file_unreadable", "These samples' stacks end in a file that was deleted or could not "
                               "be opened. Record as root."},
    {"attach_processes_refused", "These descendants of the target belong to another user or are "
                                 "protected, and were not sampled. Attach as root."},
    {"attach_samples_lost", "The kernel's buffer overflowed, or memory ran out, before these "
                            "samples were read. Lower --hz, or raise `ulimit -l`."},
    {"attach_stack_too_large",
     "These samples' stacks went on beyond what the kernel copies, and lack their outer frames. "
     "A command that is started with --cpu-clock signal has them whole."},

    /* From the reader. */
    {"damaged_log_blocks", "Parts of the log are damaged or cut off. Their events are missing, and "
                           "memory that was freed in them counts as in use."},
    {"damaged_log_header", "The log's header is damaged. No events were lost through that."},
    {"log_not_finished", "The log has no end: its collector was killed or could not write, or the "
                         "file was cut. It holds what was recorded until then."},

    /* From the writer and the journal. */
    {"freed_blocks_not_carried",
     "Allocations from before the wrap that were freed after it are missing, so memory in use is "
     "too low at earlier times; the end and the peak are right. Raise --size."},
    {"live_set_outgrew_log",
     "Live allocations filled their share of the log and these were dropped, so "
     "inuse and peak are too low. Raise --size or --heap-interval."},
    {"marks_outgrew_log", "The oldest marks were dropped when the log wrapped. Raise --size."},
    {"open_waits_outgrew_log", "Waits that had not ended found no room when the log wrapped; they "
                               "are missing unless they ended later. Raise --size."},
    {"stack_cut_to_fit_log",
     "Stacks were cut at one frame for every 32 bytes of the log's size. Raise --size."},
    {"too_many_kinds", "The processes together registered more than 4096 kinds, and the events of "
                       "the later ones were dropped."},
};

const char *reel_loss_meaning(const char *reason)
{
    for (size_t i = 0; i < REEL_COUNT_OF(meanings); i++)
        if (strcmp(meanings[i].reason, reason) == 0)
            return meanings[i].meaning;
    return NULL;
}
