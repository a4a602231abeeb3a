#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analyzer/input/import/parse.h"

static char shown[2048];

/* "KIND COUNT/VALUE ... @ FRAME ... KEY=VALUE;" for each record, scaled. */
static const char *show(struct snapshot *snapshot)
{
    char *out = shown;
    *out = '\0';
    for (size_t i = 0; i < snapshot->samples.count; i++) {
        const struct snapshot_sample *sample = &snapshot->samples.items[i];
        for (size_t j = 0; j < snapshot->measure_count; j++) {
            struct snapshot_amount amount =
                snapshot_scale(snapshot, snapshot_amounts(snapshot, i)[j]);
            out += sprintf(out, "%s %" PRId64 "/%" PRId64 " ", snapshot->measures[j].name,
                           amount.count, amount.value);
        }
        out += sprintf(out, "@");
        for (size_t j = 0; j < sample->depth; j++) {
            const struct snapshot_location *at = snapshot_frame(snapshot, sample, j);
            out += sprintf(out, " %" PRIx64 "%s", at->address, at->exact ? "!" : "");
            if (at->mapping)
                out += sprintf(out, "[%s]", snapshot->mappings.items[at->mapping - 1].path);
            if (at->line_count) {
                const struct snapshot_line *line = &snapshot->lines.items[at->first_line];
                out += sprintf(out, "(%s,%s,%u%s)", line->function, line->file, line->line,
                               line->inlined ? ",inlined" : "");
            }
        }
        for (size_t j = 0; j < sample->label_count; j++) {
            const struct reel_label *label = &snapshot->labels.items[sample->first_label + j];
            out += sprintf(out, " %s=%s", label->key, label->value);
        }
        out += sprintf(out, ";");
    }
    return shown;
}

static const char *read_bytes(const void *data, size_t size)
{
    static struct reel_error error;
    struct snapshot snapshot = {0};
    bool ok = snapshot_parse("f", data, size, &snapshot, &error);
    const char *result = ok ? show(&snapshot) : error.message;
    snapshot_deinit(&snapshot);
    return result;
}

#define assert_reads(text, wanted) assert_string_equal(read_bytes(text, strlen(text)), wanted)

static void assert_contains(const char *message, const char *part)
{
    if (!strstr(message, part))
        fail_msg("\"%s\" lacks \"%s\"", message, part);
}

#define assert_refused(text, part) assert_contains(read_bytes(text, strlen(text)), part)

/* Objects as large as the interval are kept with probability 1 - 1/e, so each stands for 1.582. */
static void heap_records_are_scaled_by_their_style(void **state)
{
    (void)state;
    assert_reads("heap profile: 10: 10000 [100: 100000] @ heap/2000\n"
                 "10: 10000 [100: 100000] @ 0x11 0x22\n0: 0 [0: 0] @\n",
                 "inuse 15/15819 alloc 158/158197 @ 11 22;inuse 0/0 alloc 0/0 @;");
    assert_reads("heap profile: 10: 10000 [ 10: 10000] @ heap_v2/1000\n"
                 "  10: 10000 [ 10: 10000] @ 0x11\n",
                 "inuse 15/15819 @ 11;");
    assert_reads("heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x11\n",
                 "inuse 1/8 alloc 1/8 @ 11;");
    assert_reads("heap profile: 1: 8 [1: 8] @ growth\n1: 8 [1: 8] @ 0x11\n", "inuse 1/8 @ 11;");
    assert_reads("heap profile: 1: 1 [1: 1] @ heap/2\n1: 1 [1: 1] @ 0x11\n",
                 "inuse 1/1 alloc 1/1 @ 11;");
}

static void jemalloc_counts_each_stack_once(void **state)
{
    (void)state;
    assert_reads("heap_v2/1000\n t*: 10: 10000 [0: 0]\n t0: 10: 10000 [0: 0] main\n@ 0x11 0x2001\n"
                 " t*: 10: 10000 [0: 0]\n t0: 10: 10000 [0: 0]\n\nMAPPED_LIBRARIES:\n"
                 "1000-2000 r--p 00000000 fe:00 7 /a b\n2000-3000 r-xp 00001000 fe:00 7   /a b\n",
                 "inuse 15/15819 alloc 0/0 @ 11 2001[/a b];");
    assert_refused("heap_v2/1\n@ 0x11\n", "f:2: the last stack has no");
    assert_refused("heap_v2/1\n@ 0x11\n@ 0x12\n", "f:3: expected the stack's");
}

static void contention_is_converted_from_cycles(void **state)
{
    (void)state;
    assert_reads("--- contention:\ncycles/second=2000000000\n900 3 @ 0x11\n", "block 3/450 @ 11;");
    assert_reads("--- contentionz 1 ---\ncycles/second = 2000000000\nsampling period = 10\n"
                 "900 3 @ 0x11 0x100 0x101\n--- Memory map: ---\nhome=/srv\n"
                 "0-100: $home/app\n100-200: /lib.so (@1000) abcd\n",
                 "mutex 30/4500 @ 11[/srv/app] 100[/srv/app] 101[/lib.so];");
    assert_refused("--- mutex:\n900 3 @ 0x11\n", "f:2: no \"cycles/second\"");
}

static void go_comments_name_frames_and_labels(void **state)
{
    (void)state;
    assert_reads("goroutine profile: total 2\n2 @ 0x51 0x121 0x111 0x105 0x901\n"
                 "# labels: {\"user\":\"a \\\"b\\\"\", \"n\":\"\\x41\"}\n"
                 "#\t0x120\tmain.in+0x20\tC:/my dir/a.go:3\n#\t0x110\tmain.f+0x10\ta.go:7\n"
                 "#\t0x104\tmain.f+0x4\ta.go:9\n",
                 "goroutine 2/2 @ 51 121(main.in,C:/my dir/a.go,3,inlined) 111(main.f,a.go,7) "
                 "105(main.f,a.go,9) 901(runtime.goexit,,0) user=a \"b\" n=A;");
    assert_reads("threadcreate profile: total 5\n5 @\n#\t0x0\n", "threadcreate 5/5 @;");
    assert_reads("threadcreate profile: total 5\n5 @ 0x0 0x0\n#\t0x0\n", "threadcreate 5/5 @;");
}

static void faults_name_the_line_and_the_cause(void **state)
{
    (void)state;
    assert_refused("\n\n", "f: the file is empty");
    assert_refused("\n<html>", "f:2: not a Stackreel log, nor a profile");
    assert_refused("goroutine 1 [running]:\n", "debug=1");
    assert_refused("PERFILE2", "perf.data");
    assert_refused("x profile: total 1\n\n1 @ 0x1 0xZ\n", "f:3: expected an address");
    assert_refused("x profile: total 1\n1 @ 0x1 12\n", "f:2: expected an address");
    assert_refused("x profile: total 1\n1 @ 0x11111111111111111\n", "f:2: expected an address");
    assert_refused("x profile: total 1\n-1 @ 0x1\n", "f:2: expected a record");
    assert_refused("x profile: total 1\n9223372036854775807 @ 0x1\n", "limit of 2^62");
    assert_refused("heap profile: 1: 1 [1: 1] @ other/5\n", "f:1: expected heap/RATE");
    assert_refused("heap profile: 1: 1 [1: 1] @ heap/2\n1: 1,024 [1: 1] @\n",
                   "f:2: expected a rec");
    assert_refused("heap_v2/1\nMAPPED_LIBRARIES:\nnone\n", "f:3: expected a line of a memory map");
}

static void gperftools_cpu_reads_in_every_layout(void **state)
{
    (void)state;
    static const uint64_t words[] = {0, 3, 0, 250, 0, 4, 2, 0x1010, 0x20, 0, 1, 0};
    static const char map[] = "1000-2000 r-xp 00000000 00:00 1 /app\n";
    for (unsigned layout = 0; layout < 4; layout++) {
        uint8_t bytes[sizeof words + sizeof map];
        size_t width = layout & 1 ? 4 : 8, size = 0;
        for (size_t i = 0; i < REEL_COUNT_OF(words); i++)
            for (size_t j = 0; j < width; j++)
                bytes[size++] = (uint8_t)(words[i] >> 8 * (layout & 2 ? width - 1 - j : j));
        memcpy(bytes + size, map, sizeof map);
        assert_string_equal(read_bytes(bytes, size + strlen(map)),
                            "cpu 4/1000000 @ 1010![/app] 20;");
        for (size_t cut = 5 * width; cut < size; cut++)
            assert_contains(read_bytes(bytes, cut), "cut short");
    }
}

static void threadz_takes_only_stacks_for_addresses(void **state)
{
    (void)state;
    assert_reads("--- Thread 7f (name: io/pool/12) stack: ---\nnote: buffer 0x99\n"
                 "  PC: 0x10: read(0x77)\n  0x21: main\n"
                 "--- Thread 80 (name: idle/13) stack: ---\nstatus: could not fetch stack trace\n",
                 "thread 1/1 @ 10! 21 thread=io/pool;thread 1/1 @ thread=idle;");
    assert_refused("--- Thread 7f (name: a/1) stack: ---\n[same as previous thread]\n",
                   "f:2: there is no previous stack");
    assert_refused("--- Thread 7f (name: a/1) stack: ---\n0x473add693e639c6f0\n",
                   "f:2: expected an address");
}

static void java_frames_are_named_by_their_table(void **state)
{
    (void)state;
    assert_reads("--- contentionz 1 ---\nsampling period = 10\nformat = java\nresolution = ms\n"
                 "7 2 @ 0x1 0x2 0x3 0x4 0x5\n0x1 a.b (int) (A.java:-1)\n0x2 run (/lib/jvm.so)\n"
                 "0x3 GC\n0x4 a.main (A.java:9)\n0x9 unused (U.java:1)\n",
                 "mutex 20/70000000 @ 0(a.b (int),A.java,0) 0(run,jvm.so,0) 0(GC,,0) "
                 "0(a.main,A.java,9) 5;");
    assert_refused("--- heapz 1 ---\nformat = cobol\n", "f:2: expected \"format = java\"");
    assert_refused("--- heapz 1 ---\nresolution = words\n", "f:2: expected bytes");
    assert_refused("--- heapz 1 ---\n8 1 @ 0x1\n", "f:2: no \"resolution\"");
}

static const char *delta(const char *new_text, const char *old_text, uint64_t wanted_shrunk)
{
    struct snapshot now = {0}, base = {0};
    struct reel_error error;
    uint64_t shrunk;
    assert_true(snapshot_parse("new", (const uint8_t *)new_text, strlen(new_text), &now, &error));
    assert_true(snapshot_parse("old", (const uint8_t *)old_text, strlen(old_text), &base, &error));
    const char *result = snapshot_subtract(&now, &base, &shrunk);
    if (!result) {
        assert_int_equal(shrunk, wanted_shrunk);
        result = show(&now);
    }
    snapshot_deinit(&now);
    snapshot_deinit(&base);
    return result;
}

#define HEAP "heap profile: 0: 0 [0: 0] @ heap/2000\n"
#define BLOCK "--- contention:\ncycles/second=1000000000\n"

/* Scaling first would count 7 - 5 = 2 in the first record. Sizes stay apart: 2000 bytes scale by
 * 1.157. */
static void a_delta_sums_then_subtracts_then_scales(void **state)
{
    (void)state;
    assert_string_equal(
        delta(HEAP "1: 1000 [2: 2000] @ 0x1\n0: 0 [10: 20000] @ 0x1\n1: 1000 [3: 3000] @ 0x1\n",
              HEAP "3: 3000 [3: 3000] @ 0x1\n0: 0 [1: 1000] @ 0x1\n", 0),
        "inuse 3/3163 alloc 1/1581 @ 1;inuse 0/0 alloc 11/23130 @ 1;inuse 0/0 alloc 0/0 @ 1;");
    assert_string_equal(
        delta(BLOCK "90 9 @ 0x1\n10 1 @ 0x2\n", BLOCK "10 1 @ 0x1\n20 2 @ 0x2\n", 1),
        "block 8/80 @ 1;block 0/0 @ 2;");
}

static void a_wrong_base_is_refused(void **state)
{
    (void)state;
    assert_contains(delta(BLOCK "10 1 @ 0x1\n", BLOCK "90 9 @ 0x1\n", 0), "the later one");
    assert_contains(delta(BLOCK "90 9 @ 0x1\n", BLOCK "10 1 @ 0x2\n", 0), "another process");
    assert_contains(delta(BLOCK, HEAP, 0), "different kinds");
    assert_contains(delta(HEAP, "heap profile: 0: 0 [0: 0] @ heap/2\n", 0), "different rates");
    assert_contains(delta("goroutine profile: total 0", "goroutine profile: total 0", 0),
                    "not cumulative");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heap_records_are_scaled_by_their_style),
        cmocka_unit_test(jemalloc_counts_each_stack_once),
        cmocka_unit_test(contention_is_converted_from_cycles),
        cmocka_unit_test(go_comments_name_frames_and_labels),
        cmocka_unit_test(faults_name_the_line_and_the_cause),
        cmocka_unit_test(gperftools_cpu_reads_in_every_layout),
        cmocka_unit_test(threadz_takes_only_stacks_for_addresses),
        cmocka_unit_test(java_frames_are_named_by_their_table),
        cmocka_unit_test(a_delta_sums_then_subtracts_then_scales),
        cmocka_unit_test(a_wrong_base_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
