#include "format/model.h"

#include <string.h>
#include <sys/param.h>

#include "common/array.h"

static const struct reel_loss_type types[] = {
    /* From the recorder. */
    {"calls_refused", REEL_BEARS_ON_OWN | REEL_BEARS_ON_SPANS, REEL_LOSS_DETAIL,
     "Calls to the C API were ignored: an unknown kind, too long a text, too many labels, "
     "a label set by a signal handler while another was being set, a span without a name, or a "
     "leave without an enter."},
    {"cpu_between_ticks_ns", REEL_BEARS_ON_CPU, REEL_LOSS_DETAIL,
     "This much CPU time kept falling between the scheduler's ticks, where no timer fires, and is "
     "charged to code that ran later. Sampling from outside sees it."},
    {"cpu_unsampled_ns", REEL_BEARS_ON_CPU, REEL_LOSS_VALUE,
     "This much CPU time was spent where no sample could be taken, so cpu "
     "totals are too low by it."},
    {"events_dropped", REEL_BEARS_ON_ALL, REEL_LOSS_EVENTS,
     "Events came faster than the collector took them and were dropped, so "
     "totals are too low. Use --lossless, or sample less."},
    {"exec_not_followed", REEL_BEARS_ON_ALL, REEL_LOSS_PROCESSES,
     "Programs were started that did not join the recording, so at most their CPU time is in it. "
     "`record` said why as it ended."},
    {"frees_dropped", REEL_BEARS_ON_LIVE, REEL_LOSS_FREES,
     "Frees came faster than the collector took them and were dropped, so inuse "
     "and peak are too high. Use --lossless, or raise --heap-interval."},
    {"allocator_already_running", REEL_BEARS_ON_HEAP, REEL_LOSS_UNBOUNDED,
     "Allocators that are linked in were running and could not be patched safely, so their "
     "calls are missing. `record` named them. Start the program under `record`."},
    {"allocator_not_patched", REEL_BEARS_ON_HEAP, REEL_LOSS_UNBOUNDED,
     "Allocators that are linked in could not be patched, so allocations may be missing, or "
     "count as in use after their free. `record` named them, and said why."},
    {"allocator_stripped", REEL_BEARS_ON_HEAP, REEL_LOSS_UNBOUNDED,
     "Allocators that are linked in have no symbols, so allocations may be missing, or count as in "
     "use after their free. `record` named them. Install the debug file."},
    {"heap_before_attach", REEL_BEARS_ON_LIVE, REEL_LOSS_DETAIL,
     "Processes were already running. Their blocks from before the attach are unknown, so inuse, "
     "peak and leaks have only what was allocated since. A block that was freed can still "
     "be listed as a leak, if the free went through a pointer to free that was stored on the heap "
     "or a stack before then."},
    {"heap_calls_not_followed", REEL_BEARS_ON_HEAP, REEL_LOSS_UNBOUNDED,
     "Processes had heap calls that cannot be followed (dlmopen, tbbmalloc loaded late, "
     "mi_heap_destroy), so allocations may be missing, or count as in use after their free."},
    {"heap_not_interposed", REEL_BEARS_ON_HEAP, REEL_LOSS_UNBOUNDED,
     "Processes have a malloc that is linked in or comes before libstackreel, and that could not "
     "be hooked, so their allocations are missing."},
    {"holder_overcharged_ns", REEL_BEARS_ON_HOLDERS, REEL_LOSS_DETAIL,
     "Holders are charged this much more than was waited, as when a waiter is killed or jumps "
     "out of its wait."},
    {"holder_unknown_ns", REEL_BEARS_ON_HOLDERS, REEL_LOSS_VALUE,
     "This much waiting for locks has no known holder: the lock was never released, is a spin "
     "lock or is built on futexes, or its holder was not recorded."},
    {"inject_calls_cut_short", REEL_BEARS_ON_PROGRAM, REEL_LOSS_DETAIL,
     "Threads were sent a signal that they ignore just as they were traced to load the recorder. "
     "It may have made a call return a short count or EINTR."},
    {"inject_old_static_library", REEL_BEARS_ON_OWN, REEL_LOSS_UNBOUNDED,
     "Running processes had an older static libstackreel, so their own events, labels and marks "
     "are missing. Link them with this release's, or start them with `stackreel record`."},
    {"inject_processes_refused",
     REEL_BEARS_ON_HEAP | REEL_BEARS_ON_MAPPED | REEL_BEARS_ON_WAITS | REEL_BEARS_ON_OWN |
         REEL_BEARS_ON_SPANS,
     REEL_LOSS_PROCESSES,
     "The recorder could not be loaded into these descendants of the target, so they have at most "
     "cpu and wall. `record` said why as it began."},
    {"interruption_uncertain", REEL_BEARS_ON_PROGRAM, REEL_LOSS_DETAIL,
     "A sampling signal came just as a call of the program's was interrupted. In rare cases that "
     "changes whether the call fails with EINTR, or the mask of the handler that ends it."},
    {"mapping_calls_dropped", REEL_BEARS_ON_MAPPED, REEL_LOSS_UNBOUNDED,
     "Calls that map or unmap memory were dropped, so mapped may be too high or too low. They came "
     "faster than the collector took them (use --lossless), or over 256 came before the recorder "
     "had started."},
    {"mappings_before_attach", REEL_BEARS_ON_MAPPED, REEL_LOSS_DETAIL,
     "Processes were already running, so mapped has only what they mapped after the attach."},
    {"mappings_not_interposed", REEL_BEARS_ON_MAPPED, REEL_LOSS_UNBOUNDED,
     "Processes linked libstackreel statically, loaded it with dlopen, or used dlmopen, so some or "
     "all of their mappings are missing."},
    {"polls_dropped", REEL_BEARS_ON_SPANS, REEL_LOSS_DETAIL,
     "Polls came faster than the collector took them, so stalls may be missing. Use --lossless."},
    {"processes_sandboxed", REEL_BEARS_ON_ALL, REEL_LOSS_PROCESSES,
     "Processes installed a seccomp filter that forbids calls of the recorder's, "
     "so their later events are missing, in part or whole."},
    {"recorder_out_of_memory", REEL_BEARS_ON_ALL, REEL_LOSS_EVENTS,
     "Events went unrecorded, as the recorder had used up its "
     "share of the program's memory. Raise `ulimit -v`."},
    {"seccomp_filter_unseen", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Processes had a seccomp filter that libstackreel did not see being installed. It may have "
     "refused the recorder's calls or killed them for one. Recording cpu and wall with --pid makes "
     "no calls in a program."},
    {"shared_memory_damaged", REEL_BEARS_ON_ALL, REEL_LOSS_UNBOUNDED,
     "The program wrote over the recorder's shared memory, and what was there was discarded."},
    {"signal_order_uncertain", REEL_BEARS_ON_PROGRAM, REEL_LOSS_DETAIL,
     "A sampling signal came together with several of the program's, whose handlers may then have "
     "run in another order."},
    {"spans_dropped", REEL_BEARS_ON_SPANS, REEL_LOSS_EVENTS,
     "Spans were dropped, or lack their true end, as the collector fell behind or their thread "
     "was ending. Their events count for the span around them. Use --lossless."},
    {"spans_too_deep", REEL_BEARS_ON_SPANS, REEL_LOSS_DETAIL,
     "Spans were nested more than 64 deep and are missing. Their events count for the span "
     "around them."},
    {"start_option_repeated", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "stackreel_start was given an option more than once, and dropped all "
     "but its last value."},
    {"start_threshold_without_unit", REEL_BEARS_ON_WAITS, REEL_LOSS_DETAIL,
     "stackreel_start was given --wait-threshold without a unit, which means seconds, so shorter "
     "waits were only sampled. Add a unit, as in 5ms or 5s."},
    {"system_time_misplaced_ns", REEL_BEARS_ON_CPU, REEL_LOSS_DETAIL,
     "This much system time is charged to the user code that ran after it: no signal could safely "
     "be sent in a system call (a static library, a sanitizer or Linux before 5.10)."},
    {"threads_not_sampled", REEL_BEARS_ON_CPU, REEL_LOSS_DETAIL,
     "These threads could not safely be sent signals (Go, valgrind, or a tight "
     "limit on memory or pending signals), so their CPU time is missing."},
    {"titles_cut", REEL_BEARS_ON_TITLES, REEL_LOSS_DETAIL,
     "These titles of processes were cut at 255 bytes."},
    {"titles_not_read", REEL_BEARS_ON_TITLES, REEL_LOSS_DETAIL,
     "These processes go by their first command lines, and any titles of theirs are missing: they "
     "are in an inner pid namespace, or /proc is not the recorder's. Attach from the host."},
    {"titles_sampled", REEL_BEARS_ON_TITLES, REEL_LOSS_DETAIL,
     "These processes changed their titles again and again. Titles are read about once a second, "
     "so those between two readings are missing, and the times of the others are rough."},
    {"unknown_mappings_grown", REEL_BEARS_ON_MAPPED, REEL_LOSS_DETAIL,
     "These calls of mremap enlarged a mapping that was inherited or is older than the recording. "
     "It may be a file's, and is not in mapped."},
    {"unknown_mappings_made_usable", REEL_BEARS_ON_MAPPED, REEL_LOSS_DETAIL,
     "These calls of mprotect made pages usable in a mapping that was inherited or is older than "
     "the recording. If those were only reserved until then, mapped is too low by them."},
    {"waits_before_attach", REEL_BEARS_ON_WAITS, REEL_LOSS_DETAIL,
     "Processes were already running, and waits that had begun before the attach are missing. "
     "Wall time has them."},
    {"waits_not_interposed", REEL_BEARS_ON_WAITS, REEL_LOSS_UNBOUNDED,
     "Processes linked libstackreel statically, loaded it with dlopen, or used dlmopen, so some or "
     "all of their waits are missing. ThreadSanitizer hides only lock waits."},

    /* From sampling from outside. */
    {"attach_file_unreadable", REEL_BEARS_ON_CPU, REEL_LOSS_DETAIL,
     "These samples' stacks end in a file that was deleted or could not "
     "be opened. Record as root."},
    {"attach_memory_refused", REEL_BEARS_ON_CPU, REEL_LOSS_DETAIL,
     "These processes were sampled, but their mappings may not be read, so their stacks are "
     "short and have no names. Record as root."},
    {"members_not_listed", REEL_BEARS_ON_WALL, REEL_LOSS_UNBOUNDED,
     "Descriptors or memory ran out this often as the target's processes were listed, so some "
     "that only slept may be missing. Raise `ulimit -n`."},
    {"recorder_time_misplaced", REEL_BEARS_ON_CPU, REEL_LOSS_DETAIL,
     "To read Python frames, `record` woke at each sample. So its own time fell between samples, "
     "and went to what shared its processor. --no-python avoids that."},
    {"samples_outside_namespace", REEL_BEARS_ON_CPU, REEL_LOSS_EVENTS,
     "These samples fell in processes outside the recorder's pid namespace. Record from the "
     "host."},
    {"attach_processes_refused", REEL_BEARS_ON_CPU, REEL_LOSS_PROCESSES,
     "These descendants of the target belong to another user or are "
     "protected, and were not sampled. Attach as root."},
    {"attach_samples_lost", REEL_BEARS_ON_CPU, REEL_LOSS_EVENTS,
     "The kernel's buffer overflowed, or memory ran out, before these "
     "samples were read. Lower --hz, or raise `ulimit -l`."},
    {"attach_shares_uneven", REEL_BEARS_ON_CPU, REEL_LOSS_DETAIL,
     "Threads were found to take other threads' samples, and the kernel refused the remedy, so "
     "the threads' shares of cpu are off."},
    {"attach_stack_too_large", REEL_BEARS_ON_CPU, REEL_LOSS_DETAIL,
     "These samples' stacks went on beyond what the kernel copies, and lack their outer frames. "
     "A command that is started with --cpu-clock signal has them whole."},

    /* From reading CPython's frames. */
    {"python_build_unknown", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "A CPython of an unknown version or build was met, so its stacks have only native frames. "
     "Versions 3.11 to 3.15 are known."},
    {"python_frames_missing", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "These stacks lack some or all of their Python frames, which were being changed or could not "
     "be read."},
    {"python_frames_read_late", REEL_BEARS_ON_CPU | REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "These stacks were taken from outside, and the thread had run on when its Python frames were "
     "read. Time moves to the lines that come next, so Python's shares are rough in a thread that "
     "runs for under a millisecond at a time."},
    {"python_frames_too_late", REEL_BEARS_ON_CPU | REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "These samples from outside have no Python frames, as the thread had gone to sleep, or 2 ms "
     "had passed, before they could be read. Short bursts of work are missed most. `record -- "
     "python ...` without --kernel has no such gap."},
    {"python_memory_refused", REEL_BEARS_ON_CPU | REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "These stacks have no Python frames, as the kernel does not let this user read the program's "
     "memory. Record as root, or start the program with `record`."},

    /* From naming generated code. */
    {"jit_code_freed", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "These addresses are of code that was freed before the runtime wrote its map, and are shown "
     "as "
     "[generated code]. Other freed code may have the name of what replaced it. Record for a "
     "shorter time, and have the map written at its end."},
    {"jit_code_renamed", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "These addresses were sampled between two writings of a map that give them different names, "
     "so some of their samples may have the wrong one."},
    {"jit_code_unnamed", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "These addresses in generated code are not in the map that the runtime wrote, and are shown "
     "as [generated code]. It may have been killed, not have flushed its file, or have compiled "
     "them after it wrote the map."},
    {"jit_file_malformed", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Perf maps or jitdump files had thousands of malformed lines or records, and the rest of them "
     "was not read."},
    {"jit_file_refused", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Perf maps or jitdump files were not read, as they are links, are no regular files, or belong "
     "to neither the process's user, this user nor root. Remove them before the program starts."},
    {"jit_file_too_large", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Perf maps or jitdump files were read only in part: one passed 1 GiB, or all together 256 MiB "
     "of memory. Later code has no name, or that of earlier code at its address."},
    {"jit_file_unreadable", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Perf maps or jitdump files could not be opened or read. Record as the program's user, or as "
     "root."},
    {"jit_map_missing", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Processes ran generated code, which is shown as [generated code]. No /tmp/perf-PID.map or "
     "jitdump file was found within 2 s: they wrote none, or this user may not look into their "
     "container. A map that came later was still used."},
    {"jit_map_missing_dotnet", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     ".NET methods are shown as [generated code]. For their names, set DOTNET_PerfMapEnabled=1."},
    {"jit_map_missing_erlang", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Erlang functions are shown as [generated code]. For their names, run erl with +JPperf true."},
    {"jit_map_missing_java", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Java methods are shown as [generated code]. For their names, run java with "
     "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or run "
     "`jcmd PID Compiler.perfmap` before the recording ends."},
    {"jit_map_missing_node", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "JavaScript functions are shown as [generated code], or not at all. For their names, run node "
     "with --perf-basic-prof --interpreted-frames-native-stack."},
    {"jit_map_older_than_process", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Perf maps were made before their process started, and written since. They were used, but may "
     "still have lines of an earlier process with that pid. Remove old /tmp/perf-*.map files."},
    {"jit_map_older_than_samples", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Java's map was written before most of the samples, so code that was compiled since has no "
     "name, or that of what it replaced. Run `jcmd PID Compiler.perfmap` shortly before the "
     "recording ends."},
    {"jit_file_gone", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "These processes' perf maps or jitdump files were deleted or hidden while they ran. Code that "
     "was generated later may have no name, or that of what it replaced."},
    {"jit_map_stale", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Perf maps were last written before their process started, so they are an earlier process's "
     "and were not used."},
    {"jit_names_outgrew_log", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Names of generated code filled their share of the log, and up to this many are missing. "
     "Raise --size."},
    {"jit_records_malformed", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "These lines of perf maps or records of jitdump files are malformed or too long, and were "
     "left out or cut short."},
    {"jit_stacks_broken_java", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "These stacks stop in Java code, and others may skip methods, unless java is run with "
     "-XX:+PreserveFramePointer."},

    /* From --kernel. */
    {"kernel_callers_hidden", REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "These blocked stacks have only the kernel function that sleeps. Its callers need root."},
    {"kernel_frames_unnamed", REEL_BEARS_ON_CPU | REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "These frames lie in kernel code that has no symbol, or that had only just been loaded."},
    {"kernel_stacks_missing", REEL_BEARS_ON_CPU | REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "These stacks lack their kernel frames: the thread woke first, the kernel hid them, or the "
     "thread took its own ticks."},
    {"kernel_symbols_hidden", REEL_BEARS_ON_CPU | REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "These samples' kernel frames have no names, as /proc/kallsyms hides its addresses. Run as "
     "root, with kernel.kptr_restrict below 2."},
    {"kernel_time_not_sampled", REEL_BEARS_ON_CPU | REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "Running threads have no kernel frames. Those need sampling from outside: --cpu-clock auto, "
     "as "
     "root or with kernel.perf_event_paranoid 1."},

    /* From looking at threads for wall time. */
    {"wall_coarse_ns", REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "In this much of their time, threads could be looked at only rarely: too many were active, or "
     "`record` got too little processor time. Each state's total holds, but where they were "
     "blocked "
     "is a rough estimate. Raise --hz."},
    {"wall_hidden_ns", REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "This much blocked time has no stack, or no reason either, as the kernel does not let this "
     "user "
     "read the program's memory. Record as root, or start the program with `record`."},
    {"wall_inferred_ns", REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "This much running time had no sample. It is what the threads' sleeps cost on this machine, "
     "so it is shown in their short sleeps. Sampling from outside sees it."},
    {"wall_labels_unknown", REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "Threads changed their labels too often to be followed, so some of their blocked and "
     "runnable time has none."},
    {"wall_unseen_ns", REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "This much time off the processor fell between looks, in very short threads or sleeps. It is "
     "shown as blocked where the thread was last seen in a short sleep, or else with no stack or "
     "reason."},
    {"wall_without_perf", REEL_BEARS_ON_WALL, REEL_LOSS_DETAIL,
     "Perf events were denied, so running and most runnable time have no stacks, and threads and "
     "processes that were short-lived may be missing. Record as root."},
    {"wall_without_proc", REEL_BEARS_ON_WALL, REEL_LOSS_UNBOUNDED,
     "Threads could not be looked at: /proc is missing, is another pid namespace's, or has no "
     "schedstat. Only their running time has stacks, and threads that never ran may be missing."},

    /* From reading perf.data. */
    {"perf_chain_missing", REEL_BEARS_ON_CPU | REEL_BEARS_ON_OWN, REEL_LOSS_DETAIL,
     "These samples lack their program's callers. The kernel was to write those later, but the "
     "thread or the recording ended first."},
    {"perf_cut_short", REEL_BEARS_ON_ALL, REEL_LOSS_UNBOUNDED,
     "The perf.data file has no end: perf is still writing it or was killed, or the file was cut. "
     "Later samples are missing, and so may be the build ids."},
    {"perf_file_unreadable", REEL_BEARS_ON_CPU | REEL_BEARS_ON_OWN, REEL_LOSS_DETAIL,
     "These samples' stacks end in a binary that was not found, or is of another build. Give the "
     "recorded one with --binary, --debug-dir or --sysroot."},
    {"perf_header_cut_short", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "The perf.data file has all its samples, but lacks some of what follows them, such as build "
     "ids and the events' names."},
    {"perf_kernel_left_out", REEL_BEARS_ON_CPU, REEL_LOSS_DETAIL,
     "perf sampled only user mode, as it does for an ordinary user or with `:u`, so cpu lacks the "
     "time in the kernel."},
    {"perf_kernel_unknown", REEL_BEARS_ON_CPU | REEL_BEARS_ON_OWN, REEL_LOSS_DETAIL,
     "These samples' kernel frames have no names. Those need the recorded kernel's /proc/kallsyms, "
     "which is for root, or the copy that perf keeps in ~/.debug and `perf archive` packs."},
    {"perf_map_missing", REEL_BEARS_ON_CPU | REEL_BEARS_ON_OWN, REEL_LOSS_DETAIL,
     "Processes ran code that is in no file, and have no /tmp/perf-PID.map here. It is shown as "
     "[generated code]."},
    {"perf_map_unchecked", REEL_BEARS_ON_CPU | REEL_BEARS_ON_OWN, REEL_LOSS_DETAIL,
     "Processes' generated code is named by /tmp/perf-PID.map as it is now. Where an address or "
     "the pid has been used again, the name is the later one."},
    {"perf_not_unwound", REEL_BEARS_ON_CPU | REEL_BEARS_ON_OWN, REEL_LOSS_DETAIL,
     "These samples lack their callers: they are of a virtual machine's guest, or their copied "
     "stack is of a 32-bit program or has no registers."},
    {"perf_records_damaged", REEL_BEARS_ON_ALL, REEL_LOSS_EVENTS,
     "These records of the perf.data file are malformed, and were left out."},
    {"perf_rest_damaged", REEL_BEARS_ON_ALL, REEL_LOSS_UNBOUNDED,
     "The perf.data file is damaged, and nothing after that place could be read."},
    {"perf_samples_lost", REEL_BEARS_ON_CPU | REEL_BEARS_ON_OWN, REEL_LOSS_EVENTS,
     "The kernel's buffer overflowed before perf read these records. Give `perf record` a lower "
     "-F or a higher -m."},
    {"perf_stack_too_large", REEL_BEARS_ON_CPU | REEL_BEARS_ON_OWN, REEL_LOSS_DETAIL,
     "These samples' stacks went on beyond what perf copied, and lack their outer frames. Record "
     "with --call-graph dwarf,65528."},
    {"perf_throttled", REEL_BEARS_ON_CPU | REEL_BEARS_ON_OWN, REEL_LOSS_DETAIL,
     "The kernel paused sampling this often, each time until its next tick, so totals are too "
     "low. Give `perf record` a lower -F."},
    {"perf_times_unknown", REEL_BEARS_ON_CPU | REEL_BEARS_ON_OWN, REEL_LOSS_DETAIL,
     "These samples have no time, or came too late to be put in order. Each has the time of the "
     "record before it, so windows and timelines misplace them."},
    {"perf_trace_not_decoded", REEL_BEARS_ON_ALL, REEL_LOSS_UNBOUNDED,
     "These pieces of a processor's trace were left out. `perf inject --itrace` turns them into "
     "samples."},
    {"perf_without_stacks", REEL_BEARS_ON_CPU | REEL_BEARS_ON_OWN, REEL_LOSS_DETAIL,
     "These samples have no callers. Give `perf record` -g or --call-graph dwarf."},

    /* From the reader. */
    {"damaged_log_blocks", REEL_BEARS_ON_ALL, REEL_LOSS_UNBOUNDED,
     "Parts of the log are damaged or cut off. Their events are missing, and "
     "memory that was freed in them counts as in use."},
    {"damaged_log_header", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "The log's header is damaged. No events were lost through that."},
    {"log_not_finished", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "The log has no end: its collector was killed or could not write, or the "
     "file was cut. It holds what was recorded until then."},
    {"follow_missed_ns", (REEL_BEARS_ON_ALL & ~(REEL_BEARS_ON_LIVE | REEL_BEARS_ON_MAPPED)),
     REEL_LOSS_UNBOUNDED,
     "The ring overwrote this much of the recording before it was read, so those events are "
     "missing. Record with a larger --size."},

    /* From the analyzer, which also has details of its own. */
    {"import_base_incomplete", REEL_BEARS_ON_ALL, REEL_LOSS_UNBOUNDED,
     "The base is cut short or lacks records, so too little may have been subtracted."},
    {"import_cut_short", REEL_BEARS_ON_ALL, REEL_LOSS_UNBOUNDED, "The profile seems cut short."},
    {"import_file_unchecked", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "These records have names from a file that could not be checked against the profile, "
     "which has no build id for it. If the file is of another build, they are wrong."},
    {"import_records_missing", REEL_BEARS_ON_ALL, REEL_LOSS_EVENTS,
     "The profile's header counts more than its records hold: the file is cut short, or its writer "
     "dropped some."},
    {"span_records_missing", REEL_BEARS_ON_SPANS, REEL_LOSS_DETAIL,
     "Spans had not been left when the log was read, or their records were lost or overwritten. "
     "They are not in `spans`, and their events have no span_id."},
    {"follow_span_unfinished", REEL_BEARS_ON_SPANS, REEL_LOSS_DETAIL,
     "These events waited too long for their span to be left, and are missing if it is the "
     "chosen one."},
    {"follow_span_short", REEL_BEARS_ON_SPANS, REEL_LOSS_DETAIL,
     "These events were let go while their span was still shorter than the limit. They are "
     "missing if it was entered again much later."},
    {"follow_blocks_late", REEL_BEARS_ON_LIVE | REEL_BEARS_ON_MAPPED, REEL_LOSS_DETAIL,
     "Blocks or the ends of processes came out of the order of time, as after a wrap, so what "
     "was live at the peak or at a window's end is not sure until the recording ends."},
    {"follow_marks_late", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Marks came after events of their phases, which were counted in the phase before."},
    {"builtin_kinds_renamed",
     REEL_BEARS_ON_OWN | REEL_BEARS_ON_WALL | REEL_BEARS_ON_HOLDERS | REEL_BEARS_ON_MAPPED,
     REEL_LOSS_DETAIL,
     "A program or an import has a kind of its own named wall, holder, mapped or mapped_peak, "
     "so the built-in one is named stackreel.wall, stackreel.holder and so on."},
    {"wait_kind_guessed", REEL_BEARS_ON_WAITS, REEL_LOSS_DETAIL, NULL},
    {"kinds_renamed", REEL_BEARS_ON_OWN, REEL_LOSS_DETAIL,
     "Processes gave one kind different units, so each is a kind of its own, named KIND:UNIT."},

    /* From the writer and the journal. */
    {"freed_blocks_not_carried", REEL_BEARS_ON_EARLIER_LIVE, REEL_LOSS_EVENTS,
     "Allocations from before the wrap that were freed after it are missing, so memory in use is "
     "too low at earlier times; the end and the peak are right. Raise --size."},
    {"live_set_outgrew_log", REEL_BEARS_ON_LIVE | REEL_BEARS_ON_MAPPED, REEL_LOSS_EVENTS,
     "Live allocations filled their share of the log and these were dropped, so "
     "inuse, peak or mapped is too low. Raise --size or --heap-interval."},
    {"marks_outgrew_log", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "The oldest marks were dropped when the log wrapped. Raise --size."},
    {"open_waits_outgrew_log", REEL_BEARS_ON_WAITS, REEL_LOSS_UNBOUNDED,
     "Waits that had not ended found no room when the log wrapped; they "
     "are missing unless they ended later. Raise --size."},
    {"stack_cut_to_fit_log", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL,
     "Stacks were cut at one frame for every 32 bytes of the log's size. Raise --size."},
    {"too_many_kinds", REEL_BEARS_ON_OWN, REEL_LOSS_EVENTS,
     "The processes together registered more than 4096 kinds, and the events of "
     "the later ones were dropped."},
};

const struct reel_loss_type *reel_loss_type(const char *reason)
{
    static const struct reel_loss_type other = {"", REEL_BEARS_ON_ALL, REEL_LOSS_DETAIL, NULL};
    for (size_t i = 0; i < REEL_COUNT_OF(types); i++)
        if (strcmp(types[i].reason, reason) == 0)
            return &types[i];
    return &other;
}

void reel_loss_widen(struct reel_loss *total, const struct reel_loss *more)
{
    bool is_first = total->count == 0, is_timed = more->to_ns && (is_first || total->to_ns);
    total->from_ns = !is_timed ? 0 : is_first ? more->from_ns : MIN(total->from_ns, more->from_ns);
    total->to_ns = is_timed ? MAX(total->to_ns, more->to_ns) : 0;
}
