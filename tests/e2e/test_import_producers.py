"""The rarer formats that pprof reads, and the sample types of other producers."""

import collections
import struct
import unittest

from pprof_files import Builder
from test_import_formats import MAP, TOTALS, Import

THREADZ = """--- threadz 1 ---

--- Thread 7f0000000700 (name: main/10) stack: ---
  PC:  0x00401010: helper(arg *)
  0x00402021: main
--- Thread 7f0000000800 (name: worker/11) stack: ---
  PC: 0x7f0000000100 0x7f0000000100 0x403031
      creator: 0x404041 0x402021
--- Thread 7f0000000900 (name: worker/12) stack: ---
  [same as previous thread]
--- Memory map: ---
""" + MAP
NAMES = """
 0x00000001 shop.Till.count (Till.java:7)
 0x00000002 shop.Main.main (Main.java:3)
 0x00000003 JVM_Sleep (/usr/lib/jvm/libjvm.so)
 0x00000004 GC
 0x00000005 [0x7f0000001000, 0x7f0000002000) generated stub/JIT
"""
RECORDS = " 4096 1 @ 0x00000001 0x00000002\n 900000 3 @ 0x3 0x5 0x1 0x2\n 50 2 @ 0x4\n"
JAVA = {
    "java-heap": f"--- heapz 1 ---\nformat = java\nresolution = bytes\n{RECORDS}{NAMES}".encode(),
    "java-contention": ("--- contentionz 1 ---\nformat = java\nresolution = microseconds\n"
                        f"sampling period = 100\nms since reset = 6000\n{RECORDS}{NAMES}").encode(),
    "java-cpu": struct.pack("<21Q", 0, 3, 1, 10000, 0, 5, 2, 1, 2, 2, 4, 3, 5, 1, 2, 1, 1, 4,
                            0, 1, 0) + NAMES.encode(),
}
HEAP_RECORDS = "3: 69000 [3: 69000] @ 0x401011 0x7f0000000101\nMAPPED_LIBRARIES:\n"


class LegacyFormats(Import):
    def test_threadz_reads_as_in_pprof(self):
        self.load(THREADZ)
        self.assert_matches_listing(self.pprof_listing())
        self.assertEqual(self.rows("select value, count(*) from event_labels group by 1"),
                         [("main", 1), ("worker", 2)])

    def test_threadz_frames_may_be_numbered_or_in_brackets(self):
        self.load(THREADZ.replace("  0x00402021: main", "  #1 0x00402021 in main")
                  .replace("0x404041 0x402021", "[0x404041, 0x402021]"))
        self.assert_matches_listing(self.pprof_listing())

    def test_what_only_starts_as_threadz_does_is_refused(self):
        self.assertIn("known format", self.load("--- threadcreate:\n", status=1).stderr)
        java = THREADZ.replace("\n", "\nformat = java\n", 1)
        self.assertIn("Java's thread dumps", self.load(java, status=1).stderr)

    def test_a_java_frame_may_have_the_number_zero(self):
        self.load(JAVA["java-heap"].replace(b"0x00000002", b"0x0").replace(b"0x2\n", b"0x0\n"))
        self.assertIn("shop.Main.main;shop.Till.count", [row[1] for row in self.rows(TOTALS)])
        self.assertEqual(self.losses(), {})

    def test_threads_without_a_stack_are_counted(self):
        self.load(THREADZ.replace("--- Memory", "---- No stack trace for 4 threads ----\n--- Memory"))
        self.assertEqual(self.losses()["import_records_missing"], 4)

    def test_java_reads_as_in_pprof(self):
        for (name, data), kind, factor in zip(JAVA.items(), ["inuse", "mutex", "cpu"], [1, 1000, 1]):
            with self.subTest(name):
                self.load(data)
                listing, wanted = self.pprof_listing(), collections.Counter()
                for (count, value), stack in listing.samples:
                    folded = ";".join(listing.locations[one][2][0] for one in reversed(stack))
                    wanted[kind, folded, count, value * factor] += 1
                self.assertEqual(len(wanted), 3)
                self.assertEqual(self.rows(TOTALS), sorted(wanted))
                self.assertEqual(self.value("select format from recordings"), name)
                self.assertEqual(self.losses(), {})
                self.assertEqual(self.rows("select distinct file, line from stack_frames where "
                                           "function = 'shop.Till.count'"), [("Till.java", 7)])

    def test_a_java_delta_goes_by_names(self):
        later = JAVA["java-contention"].decode()
        earlier = later.replace("4096 1 @ 0x00000001", "4000 1 @ 0x9")
        (self.dir / "earlier").write_text(earlier + "0x9 shop.Till.count (Till.java:7)\n")
        self.load(later.replace("4096 1", "4096 3"), "--base", "earlier")
        self.assertEqual(self.rows(TOTALS),
                         [("mutex", "shop.Main.main;shop.Till.count", 200, 96 * 100 * 1000)])

    def test_rarer_headers_and_maps_read_as_in_pprof(self):
        logged = "".join(f"I0102 03:04:05.6 77 dump.cc:12] {line}\n" for line in MAP.splitlines())
        brief = ("0x400000-0x500000 /nowhere/server\n"
                 "7f0000000000 7f0000100000 r-xp /nowhere/libpthread.so.0 (@20000) abc123\n")
        for style, memory_map in [("fragmentationz", logged), ("heap_v2", brief), ("heap", MAP)]:
            with self.subTest(style):
                self.load(f"heap profile: 3: 69000 [3: 69000] @ {style}\n{HEAP_RECORDS}{memory_map}")
                self.assert_matches_listing(self.pprof_listing())


class SampleTypes(Import):
    def kinds(self, types, leaf="work", **options):
        """Each column has one value, ten times its position from 1."""
        profile = Builder(*types.split(), **options)
        profile.sample([profile.location(leaf)], range(10, 10 * len(types.split()) + 1, 10))
        self.load(profile.encode())
        return {kind: (count, value) for kind, _, count, value in self.rows(TOTALS)}

    def test_counts_go_with_their_values(self):
        for types, wanted in {
            "sample/count cpu/nanoseconds": {"cpu": (10, 20)},
            "sample/count wall/microseconds": {"wall": (10, 20)},
            "samples/count cpu/ms": {"cpu": (10, 20_000_000)},
            "calls/count samples/count wall/ns": {"calls": (10, 10), "wall": (20, 30)},
            "contentions/count delay/ns idle/ns": {"block": (10, 20), "idle": (1, 30)},
            "contentions/count delay/us": {"block": (10, 20_000)},
            "cpu-time/nanoseconds cpu-samples/count wall-samples/count wall-time/nanoseconds":
                {"cpu-time": (20, 10), "wall-time": (30, 40)},
            "samples/count lock-acquire/count lock-acquire-wait/nanoseconds timeline/nanoseconds":
                {"lock-acquire-wait": (20, 30), "timeline": (10, 40)},
            "lock_count/count lock_time/ns tlab_objects/count tlab_bytes/bytes":
                {"lock_time": (10, 20), "tlab_bytes": (30, 40)},
            "exception-samples/count alloc-samples/count alloc-space/bytes heap-space/bytes":
                {"exception-samples": (10, 10), "alloc-space": (20, 30), "heap-space": (1, 40)},
        }.items():
            with self.subTest(types):
                self.assertEqual(self.kinds(types), wanted)

    def test_mutex_and_block_profiles_are_told_apart(self):
        types = "contentions/count delay/nanoseconds"
        for leaf, period, kind in [("runtime._LostContendedRuntimeLock", 1, "mutex"),
                                   ("runtime.unlock", 1, "mutex"), ("runtime.selectgo", 1, "block"),
                                   ("sync.(*Mutex).Lock", 1, "block"), ("shop.Till.count", 100, "mutex")]:
            with self.subTest(leaf):
                self.assertEqual(self.kinds(types, leaf, period=("contentions/count", period)),
                                 {kind: (10, 20)})

    def test_any_unit_of_time_is_shown_as_a_time(self):
        self.assertEqual(self.kinds("calls/count latency/milliseconds"), {"latency": (10, 20)})
        self.assertIn("latency: 20.0 ms from 10 samples", self.stackreel("top", "run.db").stdout)
        self.assertRegex(self.stackreel("info", "run.db").stdout, "latency .* 20.0 ms")
        compared = self.stackreel("diff", "run.db", "run.db", "--requests", "40:80").stdout
        self.assertIn("500 us before, 250 us after", compared)


if __name__ == "__main__":
    unittest.main()
