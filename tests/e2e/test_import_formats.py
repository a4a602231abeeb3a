"""Imports whose values are checked against pprof's own reading, and imports of bad input."""

import collections
import gzip
import re
import struct
import unittest
from pathlib import Path

from harness import ROOT, STACKREEL, Scenario
from pprof_files import Builder, message, read_listing

COLUMNS = {"cpu": "samples", "delay": "contentions", "alloc_space": "alloc_objects",
           "inuse_space": "inuse_objects", "space": "objects"}
KINDS = {"delay": "mutex", "alloc_space": "alloc", "inuse_space": "inuse", "space": "inuse"}
MAP = ("00400000-00500000 r-xp 00000000 08:01 12 /nowhere/server\n"
       "7f0000000000-7f0000100000 r-xp 00020000 08:01 13 /nowhere/libpthread.so.0\n")
GO_HEAP = """heap profile: 5: 1049088 [47: 3188736] @ heap/1048576
2: 1048576 [6: 3145728] @ 0x401011 0x402021 0x403031
3: 512 [40: 43000] @ 0x401011 0x402021 0x403031
0: 0 [1: 8] @ 0x404041 0x404041 0x403031
0: 0 [0: 0] @ 0x405051
"""
TEXTS = {
    "go-heap": GO_HEAP,
    "go-count": "threadcreate profile: total 3\n2 @ 0x401011 0x402021\n1 @ 0x403031\n",
    "gperftools-heap": "heap profile:  4:  70000 [  4:  70000] @ heap_v2/524288\n"
                       "   3:   69000 [   3:   69000] @ 0x401011 0x7f0000000101\n"
                       "   1:    1000 [   1:    1000] @ 0x402021 0x7f0000000101\n"
                       "\nMAPPED_LIBRARIES:\n" + MAP,
    "contention": "--- contentionz 1 ---\ncycles/second = 2900000000\nsampling period = 100\n"
                  "ms since reset = 1500\n  1234567  12 @ 0x401011 0x402021\n  890 1 @ 0x403031\n"
                  "--- Memory map: ---\n  home=/nowhere\n  00400000-00500000: $home/server\n",
}
JEMALLOC = ("heap_v2/524288\n  t*: 4: 70000 [0: 0]\n@ 0x401011 0x7f0000000101\n"
            "  t*: 3: 69000 [0: 0]\n  t0: 3: 69000 [0: 0]\n@ 0x402021 0x7f0000000101\n"
            "  t*: 1: 1000 [0: 0]\n\nMAPPED_LIBRARIES:\n" + MAP)
TOTALS = "select kind, folded, count, value from totals join stacks using (stack_id) order by 1, 2"


class Import(Scenario):
    def load(self, data, *options, status=0):
        (self.dir / "input").write_bytes(data if isinstance(data, bytes) else data.encode())
        return self.stackreel("analyze", "input", "-o", "run.db", *options, status=status)

    def assert_matches_listing(self, listing):
        """No binary is at hand, so each frame is named by its offset, or outside any mapping by
        the return address as the file has it."""
        def name(location):
            address, mapping, _ = listing.locations[location]
            start, offset, path = listing.mappings.get(mapping, (0, 0, ""))
            if not path:
                return f"{address + 1:#x}"
            return f"{Path(path).name}+{address - start + offset:#x}"

        wanted = collections.defaultdict(lambda: [0, 0])
        for values, locations in listing.samples:
            row = dict(zip(listing.types, values))
            folded = ";".join(reversed([name(one) for one in locations]))
            for column in row.keys() - COLUMNS.values():
                if row[column]:
                    total = wanted[KINDS.get(column, column), folded]
                    total[0] += row[COLUMNS.get(column, column)]
                    total[1] += row[column]
        self.assertTrue(wanted)
        self.assertEqual({row[:2]: list(row[2:]) for row in self.rows(TOTALS)}, dict(wanted))

    def pprof_listing(self):
        raw = self.execute("go", "tool", "pprof", "-raw", "-symbolize=none", "input")
        return read_listing(raw.stdout)


class Values(Import):
    def test_text_reads_as_in_pprof(self):
        for name, text in TEXTS.items():
            with self.subTest(name):
                self.load(text)
                self.assert_matches_listing(self.pprof_listing())
                self.assertEqual(self.value("select format from recordings"), name)

    def test_cpu_reads_as_in_pprof_without_the_signal_frame(self):
        words = [0, 3, 0, 4000, 0]
        for count, leaf in enumerate([0x401010, 0x401020, 0x401010], 1):
            words += [count, 4, leaf, 0x7f0000000150, 0x402021 + leaf % 256, 0x403031]
        self.load(struct.pack(f">{len(words) + 3}Q", *words, 0, 1, 0) + MAP.encode())
        self.assert_matches_listing(self.pprof_listing())

    def test_jemalloc_scales_as_tcmalloc_does(self):
        self.load(TEXTS["gperftools-heap"])
        wanted = self.rows(TOTALS)
        self.load(JEMALLOC)
        self.assertEqual(self.rows(TOTALS), wanted)

    def test_without_the_binary_it_says_so(self):
        self.assertIn("--binary", self.load(GO_HEAP).stderr)
        self.assertEqual(self.losses(), {"import_without_binary": 5})
        self.assertEqual(self.rows("select distinct time_ns from events"), [(None,)])

    def test_a_profile_cut_at_a_line_says_so(self):
        self.assertIn("cut short", self.load("".join(GO_HEAP.splitlines(True)[:2])).stderr)
        self.assertEqual(self.losses()["import_records_missing"], 47 - 6)

    def test_mutex_period_is_applied_once(self):
        header = "--- mutex:\ncycles/second=1000000000\nsampling period=5\n"
        self.load(header + "700 7 @ 0x11\n")
        self.assertEqual(self.rows("select count, value from totals"), [(35, 3500)])
        self.assertNotIn("import_period_guessed", self.losses())
        self.load(header + "3500 35 @ 0x11\n")
        self.assertEqual(self.rows("select samples, count, value from totals"), [(7, 35, 3500)])
        self.assertIn("import_period_guessed", self.losses())


class SavedText(Import):
    def test_text_as_people_save_it(self):
        for text in [*TEXTS.values(), JEMALLOC]:
            self.load(text)
            wanted, windows = self.rows(TOTALS), "\ufeff" + text.replace("\n", "\r\n")
            for form in (windows.encode(), windows.encode("utf-16-le"), windows.encode("utf-16-be"),
                         "\n\n" + text.replace("\n", "\n\n").rstrip(),
                         gzip.compress(text.encode())):
                with self.subTest(form[:30]):
                    self.load(form)
                    self.assertEqual(self.rows(TOTALS), wanted)

    def test_a_pipe(self):
        self.load(GO_HEAP)
        for name in ("-", "/dev/stdin"):
            self.execute("sh", "-c", 'gzip < input | "$0" analyze "$1" -o piped.db',
                         STACKREEL, name)
            self.assertEqual(self.rows(TOTALS, database="piped.db"), self.rows(TOTALS))

    def test_a_fault_names_its_line_and_keeps_the_old_database(self):
        self.load(GO_HEAP)
        wanted = self.rows(TOTALS)
        for data, cause in [
            (GO_HEAP.replace("3: 512", "3: many"), "input:3: expected a record"),
            (GO_HEAP + "1: 1 [1: 1] @" + " 0x1" * 65537, "input:6: the stack has more than 65536"),
            (gzip.compress(GO_HEAP.encode())[:-20], "input: the gzip data is cut short"),
            (bytes(range(255, -1, -1)), "input: not a Stackreel log, nor a profile"),
            (GO_HEAP.split("\n")[0] + "\n\0", "input:2: holds a NUL byte"),
            ("a profile: total 1\n" + "1 @\n" * (2**23 + 1), "more than 2^23 records"),
            ("404 page not found\n", "input:1: not a Stackreel log, nor a profile"),
            (gzip.compress(bytes(1 << 20)) * 4096, "unpacks to more than the limit of 512 MiB"),
        ]:
            with self.subTest(cause):
                self.assertIn(cause, self.load(data, status=1).stderr)
                self.assertEqual(self.rows(TOTALS), wanted)


class Protobuf(Import):
    def test_inlined_frames_labels_and_units(self):
        profile = Builder("samples/count", "cpu/milliseconds", "rows/count", "wall/seconds")
        stack = [profile.location("_ZN2db4scanEv", "query"), profile.location("main")]
        profile.sample(stack, [2, 20, 7, 3], user="ann", shard=4)
        profile.sample(stack, [1, 10, -2, 0])
        self.load(profile.encode())
        folded = "main;query;db::scan"
        self.assertEqual(self.rows(TOTALS), [("cpu", folded, 3, 30000000), ("rows", folded, 5, 5),
                                             ("wall", folded, 3, 3)])
        self.assertEqual(self.rows("select inlined from stack_frames order by position"),
                         [(1,), (0,), (0,)])
        self.assertEqual(self.rows("select distinct key, value from event_labels order by 1"),
                         [("shard", "4"), ("user", "ann")])
        self.assertEqual(self.losses(), {})

    def test_heap_samples_are_worked_back_from_the_estimate(self):
        self.load(GO_HEAP)
        wanted = self.rows("select kind, sum(samples), sum(value) from totals group by 1")
        self.execute("go", "tool", "pprof", "-proto", "-symbolize=none", "-output=heap.pb", "input")
        self.load((self.dir / "heap.pb").read_bytes())
        self.assertEqual(self.rows("select kind, sum(samples), sum(value) from totals group by 1"),
                         wanted)
        self.assertEqual([samples for _, samples, _ in wanted], [47, 5])

    def test_drop_frames_erases_nothing(self):
        profile = Builder("alloc_objects/count", "alloc_space/bytes")
        names = ["runtime.mallocgc", "main.work", "runtime.sortslice", "main.main"]
        profile.sample([profile.location(name, file="a.go") for name in names], [1, 8])
        profile.fields.append((7, profile.text(r"runtime\..*")))
        self.load(profile.encode())
        self.assertEqual(self.rows(TOTALS),
                         [("alloc", "main.main;runtime.sortslice;main.work", 1, 8)])

    def test_invalid_profiles(self):
        def spoiled(spoil):
            profile = Builder("samples/count", period=("cpu/nanoseconds", 10))
            profile.sample([profile.location("f")], [1])
            spoil(profile)
            return profile.encode()

        whole = spoiled(lambda profile: None)
        for data, cause in [
            (whole[:-1], "damaged or cut short"),
            (whole + whole, "several profiles in one file"),
            (spoiled(lambda profile: profile.sample([99], [1])), "a location that is not there"),
            (spoiled(lambda profile: profile.sample([], [1, 2])), "one value for each sample type"),
            (spoiled(lambda profile: profile.add(3, (5, 99))), "string index is out of range"),
            (spoiled(lambda profile: profile.add(4, (4, message((1, 99))))), "a function that"),
            (spoiled(lambda profile: profile.fields.append((5, message((1, 1))))), "used twice"),
        ]:
            with self.subTest(cause):
                self.assertRegex(self.load(data, status=1).stderr, f"input: .*{re.escape(cause)}")


class PublicTestData(Import):
    """google/pprof's own raw profiles, each with pprof's reading of it. They are not part of this
    project: put profile/testdata's files in ../shared/pprof-testdata to check against them too."""
    folder = ROOT.parent / "shared" / "pprof-testdata"

    def check(self, reading):
        self.stackreel("analyze", reading.with_suffix(""), "-o", "run.db")
        self.assert_matches_listing(read_listing(reading.read_text()))


for path in PublicTestData.folder.glob("*.string"):
    setattr(PublicTestData, "test_" + path.stem.replace(".", "_"),
            lambda self, path=path: self.check(path))

if __name__ == "__main__":
    unittest.main()
