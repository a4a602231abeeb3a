"""Profiles made by Go, gccgo, gperftools and jemalloc give the stacks that their source shows."""

import re
import unittest

from harness import LINK_SHARED, PROGRAMS, Scenario

GO_SOURCE = PROGRAMS / "import" / "profiles.go"
BLOCK = 4096
ALLOCATION = "main.middle;main.inner"
# For one call of allocate: the path between it and the allocation, and the number of blocks.
GO_PATHS = {"main.outer": 10, "main.store.fill;main.outer": 7, ";".join(["main.recurse"] * 3): 1}


def without_type_arguments(stacks):
    """Names generic functions as Go's comments do, and sums the stacks that then are equal."""
    sums = {}
    for folded, (count, value) in stacks.items():
        folded = re.sub(r"\[go\.shape\.(?:[^;{]|\{[^}]*\})*\]", "[...]", folded)
        count_before, value_before = sums.get(folded, (0, 0))
        sums[folded] = (count_before + count, value_before + value)
    return sums


class RealProfile(Scenario):
    def stacks(self, kind, *arguments):
        """Analyzes, if there are arguments. Gives each folded stack's count and value."""
        if arguments:
            self.stackreel("analyze", *arguments, "-o", "run.db")
        return {folded: (count, value) for folded, count, value in self.rows(
            "select folded, sum(count), sum(value) from totals join stacks using (stack_id) "
            "where kind = ? group by 1", kind)}

    def only(self, stacks, pattern):
        found = [amounts for folded, amounts in stacks.items() if re.search(pattern, folded)]
        self.assertEqual(len(found), 1, f"{pattern} in\n" + "\n".join(stacks))
        return found[0]


class Go(RealProfile):
    def make_profiles(self, *build):
        self.execute(*build, "-o", "program", GO_SOURCE, env={"GOFLAGS": "-buildvcs=false"})
        self.execute("./program")

    def check_heap(self, stacks, rounds, reflection="reflect.Value.call;(.*;)?"):
        for path, blocks in GO_PATHS.items():
            self.assertEqual(self.only(stacks, f";main.main;main.allocate;{path};{ALLOCATION}$"),
                             (rounds * blocks, rounds * blocks * BLOCK))
        reflected = f"main.allocate;reflect.Value.Call;{reflection}main.reflected;main.outer;"
        self.assertEqual(self.only(stacks, f"{reflected}{ALLOCATION}$")[0], rounds * 5)

    def check_text(self, *options):
        self.check_heap(self.stacks("alloc", "heap.txt", *options), 2)
        deep = self.rows("select ending from stacks where depth > 20 and leaf = 'main.inner'")
        self.assertEqual(deep, [("depth",)])
        lines = self.rows("select distinct line from stack_frames where function = 'main.inner'")
        self.assertEqual(lines, [(self.line_of("kept = append"),)])
        self.check_heap(self.stacks("alloc", "heap.txt", "--base", "old.txt", *options), 1)
        self.check_heap(self.stacks("inuse"), 2)

        for kind, path in [("mutex", r"main.hold;sync.\S*Unlock$"),
                           ("block", r"main.main;main.contend;sync.\S*Lock$")]:
            count, delay = self.only(self.stacks(kind, f"{kind}.txt", *options), path)
            from_protobuf = self.only(self.stacks(kind, f"{kind}.pb.gz"), path)
            self.assertEqual(count, 1)
            self.assertAlmostEqual(delay, from_protobuf[1], delta=1)
        goroutines = self.stacks("goroutine", "goroutine.txt", *options)
        self.assertEqual(sum(count for count, _ in goroutines.values()), 4)
        self.assertRegex("\n".join(goroutines), "main.main;main.save;runtime/pprof.*WriteTo;")

    def line_of(self, text):
        lines = GO_SOURCE.read_text().splitlines()
        return next(number for number, line in enumerate(lines, 1) if text in line)

    def strip_comments(self):
        for path in self.dir.glob("*.txt"):
            path.write_text(re.sub(r"(?m)^#.*\n", "", path.read_text()))

    def test_gc(self):
        self.make_profiles("go", "build")
        self.check_text()
        self.assertIn("import_without_binary", self.losses())
        self.check_text("--binary", "program")
        self.check_heap(self.stacks("alloc", "heap.pb.gz"), 2)

        self.stackreel("analyze", "heap.txt", "-o", "run.db")
        from_comments = self.stacks("alloc")
        self.strip_comments()
        self.check_text("--binary", "program")
        self.assertEqual(self.losses(), {})
        self.assertEqual(self.only(self.stacks("goroutine"), "main.parked;main.receive;")[0], 3)
        self.only(self.stacks("threadcreate", "threadcreate.txt", "--binary", "program"), "^$")
        from_binary = without_type_arguments(
            self.stacks("alloc", "heap.txt", "--binary", "program"))
        ours = [folded for folded in from_comments if "main.allocate" in folded]
        self.assertTrue(ours)
        for folded in ours:
            self.assertEqual(from_binary.get(folded), from_comments[folded], folded)

    def test_gc_stripped_and_rebuilt(self):
        self.make_profiles("go", "build", "-ldflags=-s -w")
        self.check_text("--binary", "program")
        self.execute("go", "build", "-gcflags=-l", "-o", "rebuilt", GO_SOURCE)
        refusal = self.stackreel("analyze", "heap.txt", "--binary", "rebuilt", status=1)
        self.assertIn("rebuilt is not the build that heap.txt was taken from", refusal.stderr)

    def test_gccgo_as_debian_links_it(self):
        """Position-independent, with its runtime in a library that the text does not locate."""
        self.make_profiles("gccgo", "-O2", "-g")
        self.check_text("--binary", "program")
        self.assertEqual(self.rows("select debug_info from modules"), [("dwarf",)])
        self.check_heap(self.stacks("alloc", "heap.pb.gz"), 2)
        self.assertEqual(self.losses(), {})

        self.execute("strip", "program")
        self.stacks("alloc", "heap.txt", "--binary", "program")
        self.assertIn("import_binary_unused", self.losses())

        (self.dir / "program").unlink()
        self.check_text()
        self.assertNotIn("runtime.goexit", str(self.stacks("alloc", "heap.txt")))
        self.stacks("alloc", "heap.pb.gz")
        self.assertIn("import_inlines_misnamed", self.losses())

    def test_gccgo_from_the_binary_alone(self):
        self.make_profiles("gccgo", "-O2", "-g", "-no-pie", "-static-libgo")
        self.strip_comments()
        self.check_text("--binary", "program")


class Native(RealProfile):
    def setUp(self):
        super().setUp()
        self.program = self.compile("import/native.c")

    def check_heap(self, profile, *options):
        allocated = self.stacks("alloc", profile, *options)
        self.assertEqual(self.only(allocated, ";main;keep;middle;inner$"), (100, 100 * BLOCK))
        self.assertEqual(self.only(allocated, ";main;churn;inner$"), (50, 50 * BLOCK))
        in_use = {folded.split(";main;")[1]: amounts
                  for folded, amounts in self.stacks("inuse").items() if ";main;" in folded}
        self.assertEqual(in_use, {"keep;middle;inner": (100, 100 * BLOCK)})

    def test_gperftools_heap_and_a_moved_or_rebuilt_binary(self):
        self.execute(self.program, env={"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": "tc"})
        self.check_heap("tc.0001.heap")
        self.program.rename(self.dir / "moved")
        self.check_heap("tc.0001.heap", "--binary", "moved")

        self.compile("import/native.c", "-O0")
        stacks = self.stacks("alloc", "tc.0001.heap")
        self.assertEqual([bool(re.search(r";native\+0x\w+$", folded)) for folded in stacks],
                         [True, True])
        self.assertEqual(self.value("select debug_info from modules where module = 'native'"),
                         "rebuilt")
        refusal = self.stackreel("analyze", "tc.0001.heap", "--binary", "native", status=1)
        self.assertIn("is not the build", refusal.stderr)

    def test_the_file_that_is_used_is_the_one_that_is_checked(self):
        self.execute(self.program, env={"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": "tc"})
        (self.dir / "kept").mkdir()
        self.program.rename(self.dir / "kept/native")
        other_build = self.compile("import/native.c", "-O0").read_bytes()
        self.program.write_bytes(other_build[:-100])
        self.check_heap("tc.0001.heap", "--debug-dir", "kept")

        (self.dir / "kept/native").write_bytes(other_build)
        self.assertEqual(self.debug_info("--debug-dir", "kept"), "rebuilt")

    def compile_padded(self, pages, *flags):
        """Puts code before the program's own, so that a bias that is a page out names that."""
        (self.dir / "padding.s").write_text(
            '.section .text.unlikely,"ax"\n.type padding,@function\n'
            f'padding: .zero {pages * 4096}\n.size padding,.-padding\n'
            '.section .note.GNU-stack,""\n')
        return self.compile("import/native.c", "padding.s", *flags)

    def debug_info(self, *options):
        self.stacks("alloc", "tc.0001.heap", *options)
        return self.value("select debug_info from modules where module = 'native'")

    def test_a_debug_file_alone_names_a_program(self):
        (self.dir / "kept").mkdir()
        split = PROGRAMS / "import/split_code.c"
        for flags in [["-no-pie"], ["-pie"], ["-pie", "-Wl,-z,noseparate-code"],
                      ["-pie", "-fuse-ld=lld"], ["-pie", split]]:
            with self.subTest(flags):
                program = self.compile_padded(3, *flags)
                self.execute(program, env={"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": "tc"})
                self.execute("objcopy", "--only-keep-debug", program, "kept/native")
                program.unlink()
                self.check_heap("tc.0001.heap", "--debug-dir", "kept")

    def test_another_build_without_code_or_sections_is_not_trusted(self):
        self.execute(self.program, env={"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": "tc"})
        (self.dir / "kept").mkdir()
        with self.subTest("a debug file in the program's place"):
            self.execute("objcopy", "--only-keep-debug", self.compile("import/native.c", "-O0"))
            self.assertEqual(self.debug_info(), "rebuilt")
            self.assertEqual(self.debug_info("--debug-dir", "kept"), "rebuilt")
        with self.subTest("a program without section headers"):
            self.execute("llvm-objcopy", "--strip-sections", self.compile("import/native.c", "-O0"))
            self.assertEqual(self.debug_info(), "rebuilt")
        with self.subTest("a debug file for more pages of code"):
            self.execute("objcopy", "--only-keep-debug", self.compile_padded(3), "kept/native")
            self.program.unlink()
            self.assertEqual(self.debug_info("--debug-dir", "kept"), "rebuilt")

    def test_jemalloc_shared_and_linked_in(self):
        settings = {"MALLOC_CONF": "prof:true,prof_final:true,prof_accum:true,lg_prof_sample:0"}
        self.execute(self.program, env={"LD_PRELOAD": "libjemalloc.so.2", **settings})
        linked = self.compile("import/native.c", "-l:libjemalloc_pic.a", "-lm", output="linked")
        self.execute(linked, env=settings)
        profiles = list(self.dir.glob("jeprof.*.heap"))
        self.assertEqual(len(profiles), 2)
        for profile in profiles:
            self.check_heap(profile)

    def test_gperftools_cpu(self):
        """Nearly every stack has main as its second PC, which is no signal frame."""
        run = self.execute(self.program, 400, env={"LD_PRELOAD": "libprofiler.so.0",
                                                   "CPUPROFILE": "cpu.prof"})
        ticks = int(re.search(r"interrupts\S* = (\d+)", run.stderr)[1])
        stacks = self.stacks("cpu", "cpu.prof")
        self.assertEqual(sum(value for _, value in stacks.values()), ticks * 10_000_000)
        self.assertGreater(self.only(stacks, ";main;spin;step$")[0], ticks / 2)

    def test_a_delta_of_gperftools_snapshots(self):
        self.execute(self.program, env={"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": "tc",
                                        "HEAP_PROFILE_ALLOCATION_INTERVAL": str(60 * BLOCK)})
        allocated = self.stacks("alloc", "tc.0002.heap", "--base", "tc.0001.heap")
        self.assertEqual(self.only(allocated, ";keep;middle;inner$")[0], 40)
        self.assertEqual(self.only(allocated, ";churn;inner$")[0], 20)
        self.assertEqual(self.only(self.stacks("inuse"), ";keep;middle;inner$")[0], 100)

    def test_unsymbolized_protobuf(self):
        self.execute(self.program, env={"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": "tc"})
        self.execute("go", "tool", "pprof", "-proto", "-symbolize=none", "-output=bare.pb.gz",
                     "tc.0001.heap")
        self.check_heap("bare.pb.gz")


class RoundTrip(RealProfile):
    def test_an_export_imported_again_has_the_same_totals(self):
        program = self.compile("import/all_kinds.c", *LINK_SHARED)
        self.profile(program, record=["--heap-interval", "4K"])
        query = ("select kind, folded, sum(value) from totals join stacks using (stack_id) "
                 "where kind in ({}) group by 1, 2 having sum(value)")
        for kind in ("cpu", "alloc", "inuse", "peak", "heap", "mutex", "block", "rows", "sent"):
            with self.subTest(kind):
                self.stackreel("export", "run.db", "--kind", kind, "-o", "out.pb.gz")
                self.stackreel("analyze", "out.pb.gz", "-o", "again.db")
                kinds = "'alloc', 'inuse'" if kind == "heap" else f"'{kind}'"
                wanted = self.rows(query.format(kinds))
                self.assertTrue(wanted)
                self.assertEqual(self.rows(query.format(kinds), database="again.db"), wanted)
                count = f"select sum(count) from totals where kind in ({kinds})"
                # pprof's counts are whole numbers, so each of its rows is rounded.
                rows = self.value(f"select count(*) from events where kind in ({kinds})",
                                  database="again.db")
                self.assertAlmostEqual(self.value(count, database="again.db"), self.value(count),
                                       delta=max(0.02 * self.value(count), 0.5 * rows))


if __name__ == "__main__":
    unittest.main()
