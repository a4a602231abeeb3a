"""CPython's functions among the native frames."""

import collections
import csv
import json
import os
import unittest

from harness import LINK_SHARED
from log_format import Log
from python_scenarios import GIL, PYTHON, PythonScenario
from truth import AS_ROOT, Facts, denying, public_stackreel


class Stacks(PythonScenario):
    def record_places(self, *options):
        """For each block: its case, traceback's stack, the recorded one, and how that ends."""
        output = self.profile(*self.script("places.py"), record=(
            "-e", "heap", "--heap-interval", "64K", "--lossless", *options)).stdout
        frames, endings = collections.defaultdict(list), {}
        for size, ending, *frame in self.rows(
                """select value, ending, origin, function, file, line
                   from events join stacks using (stack_id) join stack_frames using (stack_id)
                   where kind = 'alloc' and value > 7e6 order by value, position"""):
            frames[size].append(frame)
            endings[size] = ending
        return [(case, expected, frames[size], endings[size])
                for case, size, expected in map(json.loads, output.splitlines())]

    def test_they_equal_tracebacks(self):
        blocks = self.record_places()
        self.assertEqual(len({case for case, *_ in blocks}), 22)
        for case, expected, frames, ending in blocks:
            found = [frame[1:] for frame in frames if frame[0] == "python"]
            self.assertEqual((found, ending), (expected, "root"), case)
            names = [function for _, function, _, _ in reversed(frames)]
            self.assertNotIn("_PyEval_EvalFrameDefault", names, case)
            if case == "called by C":
                self.assertRegex(";".join(names), r"Py_BytesMain;.*<module>;main;sort_in_c;"
                                                  r".*ffi_call.*;qsort.*;compare;allocate")
        self.assertEqual(self.python_losses(), {})

    def test_a_database_among_the_inputs_changes_no_stack_of_a_log(self):
        self.profile(PYTHON, "-c", "pass", record=("-e", "heap", "--heap-interval", "16K"))
        self.stackreel("record", "-o", "next.reel", "-e", "heap", "--heap-interval", "16K", "--", PYTHON, "-c", "pass")
        self.stackreel("analyze", "run.reel", "next.reel", "-o", "together.db")
        self.stackreel("analyze", "run.db", "next.reel")
        totals = "select kind, folded, sum(value) from totals join stacks using (stack_id) group by 1, 2"
        self.assertEqual(set(self.rows(totals)) ^ set(self.rows(totals, database="together.db")), set())

    def test_the_depth_limit_keeps_the_inner_ones(self):
        for case, expected, frames, ending in self.record_places("--max-depth", 40):
            found = [frame[1:] for frame in frames if frame[0] == "python"]
            self.assertEqual(found, expected[:len(found)], case)
            if case == "recursion":
                self.assertEqual(ending, "depth")
                self.assertIn(len(found), range(25, 41))

    def test_the_log_has_code_objects_and_instructions(self):
        text = "import ctypes\ndef grab():\n    ctypes.CDLL(None).malloc(9**8)\ngrab()\n"
        probe = ("import dis; print(grab.__code__.co_linetable.hex(),"
                 " *(each.offset // 2 + 1 for each in dis.get_instructions(grab) if each.opname == 'CALL'))")
        table, *calls = self.profile(PYTHON, "-c", text + probe, record=("-e", "heap")).stdout.split()
        [event] = [event for event in Log(self.dir / "run.reel").allocations.values() if event.value == 9**8]
        outer, inner = [frame for frame in event.stack.frames if frame.module and frame.module.flags == 32]
        self.assertEqual((outer.module.symbol, outer.exact, inner.exact), ("<module>", 0, 1))
        self.assertEqual((inner.module.symbol, inner.module.path, inner.module.first_line,
                          inner.module.line_table.hex(), inner.pc), ("grab", "<string>", 2, table, int(calls[-1])))

    def test_no_python_gives_native_stacks(self):
        self.profile(*self.script("contend.py"), record=("--no-python",))
        self.assertEqual(self.rows("select distinct origin from stack_frames"), [("native",)])
        self.assertEqual(self.value("select count(*) from events where reason = 'gil'"), 0)
        self.assertGreater(self.total("cpu", "_PyEval_EvalFrameDefault"), 0.9 * self.total("cpu"))

    def test_the_interpreters_own_generated_code(self):
        """Only some builds have a JIT compiler, and trampolines begin with 3.12."""
        text = "def spin():\n    for number in range(4_000_000): number * 0.5\nspin()"
        for flags, jit in (("-X", "perf"), "0"), ((), "1"):
            self.profile(PYTHON, *flags, "-c", text, record=("-e", "cpu"), env={"PYTHON_JIT": jit})
            self.assertGreater(self.total("cpu", "spin"), 0.6 * self.total("cpu"))
            self.assertEqual(self.value("select count(*) from stacks where folded like '%spin%spin%'"), 0)
            self.assertEqual("python_line_stale" in self.losses(),
                             jit == "1" and self.total("cpu", "[generated code]") > 0)

    def test_other_libraries_pointers_are_not_followed(self):
        library = self.compile("python/dangling.c", "-shared", "-fPIC", *LINK_SHARED, output="dangling.so")
        text = f"import ctypes; ctypes.CDLL({str(library)!r}).dangle()"
        self.profile(PYTHON, "-c", text, record=("-e", "cpu", "--hz", 10000, "--max-depth", 50))
        self.assertGreater(self.total("cpu", "hold", "samples"), 20)

    def test_daemon_threads_whose_frames_are_freed_at_exit(self):
        library = self.compile("python/dangling.c", "-shared", "-fPIC", *LINK_SHARED, output="dangling.so")
        text = (f"import ctypes, threading, time; library = ctypes.CDLL({str(library)!r})\n"
                "threading.Thread(target=library.emit_forever, daemon=True).start(); time.sleep(0.2)")
        for _ in range(40):  # until the daemon has had a processor during the exit
            self.profile(PYTHON, "-c", text, record=("-e", "none"))
            self.assertGreater(self.total("turns", "Thread.run"), 0)
            if "python_frames_missing" in self.losses():
                break
        self.assertGreater(self.total("turns"), self.total("turns", "Thread.run"))

    def test_a_filter_that_forbids_the_test_of_a_pointer(self):
        library = self.compile("python/no_requeue.c", "-shared", "-fPIC", output="filter.so")
        text = (f"import ctypes, threading; assert ctypes.CDLL({str(library)!r}).forbid_requeue() == 0\n"
                "threading.Thread(target=ctypes.CDLL(None).malloc, args=[9**8]).start()")
        self.profile(PYTHON, "-c", text, record=("-e", "heap"))
        self.assertGreater(self.total("alloc", "start_thread"), 9**8 - 1)
        self.assertIn("python_frames_missing", self.losses())

    def test_a_line_beyond_what_the_log_holds_is_counted(self):
        text = "import ctypes\n" + "x = len('a') + len('b')\n" * 5000 + "ctypes.CDLL(None).malloc(9**8)"
        (self.dir / "long.py").write_text(text)
        self.profile(PYTHON, "long.py", record=("-e", "heap"))
        self.assertEqual(self.rows("""select function, line from events join stack_frames using (stack_id)
                                      where value = 43046721 and origin = 'python'"""), [("<module>", 0)])
        self.assertIn("python_line_unknown", self.losses())

    def test_hot_code_is_not_taken_for_the_code_that_had_its_address(self):
        turns, calls = 20, 200
        facts = self.measure(*self.script("successors.py"), turns, calls,
                             record=("-e", "heap", "--heap-interval", "16K", "--lossless"))
        self.assertLess(facts["addresses"], turns / 2)
        for turn in range(turns):
            self.assertWithin(self.total("alloc", f"use_{turn}"), calls * (turn + 1) << 20, 0.001, turn)

    def test_ticks_among_the_remains_of_freed_code(self):
        text = ("import random, time\n"
                "while time.process_time() < 0.7:\n"
                "    names = ', '.join(f'v{i}=0' for i in range(random.randrange(1, 12)))\n"
                "    exec(f'def outer({names}): return inner()\\ndef inner(): return leaf()\\n'\n"
                "         'def leaf(): pass\\nfor _ in range(300): outer()', {})")
        self.profile(PYTHON, "-c", text, record=("-e", "cpu", "--hz", "10000"))
        self.assertGreater(self.total("cpu", "outer"), self.total("cpu", "leaf"))
        self.assertGreater(self.total("cpu", "<module>"), 0.8 * self.total("cpu"))

    def test_every_instruction_of_code_that_is_unmapped_as_it_returns(self):
        library = self.compile("python/every_step.c", "-shared", "-fPIC", *LINK_SHARED, output="steps.so")
        self.profile(*self.script("fleeting.py"), library, 6, record=("-e", "none", "--lossless"))
        self.assertEqual(self.rows("""select distinct value, function from events join stack_frames using (stack_id)
                                      where function glob '[io]*er_[0-9]' order by 1, 2"""),
                         [(turn, f"{name}_{turn}") for turn in range(1, 7) for name in ("inner", "outer")])
        self.assertGreater(self.total("steps", "Doomed.__del__"), 0)
        self.assertGreater(self.total("steps", "<module>"), 0.95 * self.total("steps"))

    def test_they_outlast_the_wrap_and_the_codes_that_follow(self):
        text = ("import ctypes\nlibc = ctypes.CDLL(None)\nlibc.malloc.restype = ctypes.c_void_p\n"
                "def early(): return libc.malloc(9**8)\n"
                "def use(): libc.free(ctypes.c_void_p(libc.malloc(4_000_000)))\n"
                "early()\n"
                "for turn in range(140_000):\n"
                "    use.__code__ = use.__code__.replace(co_qualname=f'use_{turn}'); use()\n"
                "early()")
        self.profile(PYTHON, "-c", text, record=("-e", "heap", "--heap-interval", "128K", "--lossless",
                                                 "--size", "1M"))
        self.assertEqual(self.rows("""select line from totals join stack_frames using (stack_id)
                                      where kind = 'inuse' and function = '<module>' and value >= 43046721
                                      order by 1"""), [(6,), (9,)])
        self.assertEqual((self.total("alloc", "use_0"), self.total("alloc", "use_139999")), (0, 4_000_000))
        self.assertNotIn("python_frames_missing", self.losses())


class Gil(PythonScenario):
    def wall(self, function, condition):
        return self.value(f"""select coalesce(sum(value), 0) from events where kind = 'wall' and {condition}
                              and stack_id in (select stack_id from stack_frames where function = ?)""",
                          function)

    def assertWaitsAreSeen(self, facts):
        for_gil = self.wall("compute", "reason = 'gil' and not idle")
        self.assertEqual(for_gil > 100e6, self.has_gil())
        self.assertEqual(self.wall(GIL, "state = 'blocked'"), self.wall(GIL, "reason = 'gil'"))
        self.assertAlmostEqual(for_gil + self.wall("compute", "state = 'runnable'"), facts["waited"],
                               delta=0.2 * facts["waited"] + 50e6)
        self.assertWithin(self.wall("doze", "reason = 'clock_nanosleep'"), 400e6, 0.25)

    def test_launched(self):
        facts = self.measure(*self.script("contend.py"))
        self.assertWaitsAreSeen(facts)
        if self.has_gil():
            self.assertWithin(self.total("block", GIL) + self.total("mutex", GIL), facts["waited"], 0.5)
        self.assertEqual(self.total("holder", GIL), 0)

    def test_attached(self):
        target = self.start(*self.script("contend.py"), "wait")
        target.stdout.readline()
        recorder = self.attach(target, "-e", "wall")
        facts = Facts(target.communicate("\n")[0])
        self.finish(recorder)
        self.assertWaitsAreSeen(facts)

    def test_attached_without_access_to_memory(self):
        target = self.start(*self.script("contend.py"), "wait")
        target.stdout.readline()
        recorder = self.attach(target, wrapper=denying("process_vm_readv"))
        target.communicate("\n")
        self.finish(recorder)
        self.assertIn("python_memory_refused", self.losses())
        self.assertGreater(self.total("cpu", "_PyEval_EvalFrameDefault"), 0.9 * self.total("cpu"))


class Server(PythonScenario):
    def test_the_slow_function_is_found(self):
        server = self.start(*AS_ROOT, public_stackreel(), "record", "--hz", 4000, "--",
                            *self.script("server.py"))
        facts = self.load(server, int(server.stdout.readline()), 400)
        self.execute(*AS_ROOT, "chown", os.geteuid(), "run.reel")
        self.analyze()
        self.assertShareIsRight(facts)
        self.assertIn(" planted", self.stackreel("top", "run.db", "--sort", "total", "-n", 99).stdout)

    def test_only_a_python_command_is_spared_sampling_from_outside(self):
        text = ("import os, subprocess\n"
                "print('fact events', subprocess.getoutput(f'ls -l /proc/{os.getppid()}/fd').count('perf_event'))\n"
                "def spin(): sum(number for number in range(3_000_000))\nspin()\n")
        for name, line in ("direct", PYTHON), ("found", "/usr/bin/env python3"):
            (self.dir / name).write_text(f"#!{line}\n{text}")
            (self.dir / name).chmod(0o755)
        for command, is_outside in (((PYTHON, "direct"), False), (("./direct",), False), (("./found",), False),
                                    (("sh", "-c", "exec ./direct"), True)):
            facts = self.measure_as(AS_ROOT, *command, env={"PATH": "/usr/bin"})
            self.assertEqual(facts["events"] > 0, is_outside, command)
            self.assertGreater(self.total("cpu", "spin"), 0.3 * self.total("cpu"))

    def test_a_static_child_with_an_empty_environment_is_explained(self):
        text = "import os; os.waitpid(os.posix_spawn('/sbin/ldconfig', ['ldconfig', '-V'], {}), 0)"
        self.assertIn("it is statically linked", self.profile(PYTHON, "-c", text).stderr)

    def test_a_leak_is_charged_to_its_line(self):
        """Small objects come from malloc only if the interpreter is told so."""
        if not self.has_gil():
            self.skipTest("without a GIL, no object comes from malloc")
        for leaked, environment in ("bytes(500_000)", {}), ("[str(n) for n in range(9000)]", {"PYTHONMALLOC": "malloc"}):
            (self.dir / "leaky.py").write_text(
                f"import sys\nkept = []\ndef serve():\n    bytes(900_000)\n    kept.append({leaked})\n"
                "for _ in range(100): serve()\nsys.exit()")
            self.profile(PYTHON, "leaky.py", env=environment)
            answer = self.stackreel("query", "run.db", "leaks", "--format", "csv").stdout
            first = next(csv.DictReader(answer.splitlines()))
            self.assertEqual((first["function"].split(".")[0], first["file"], first["line"]),
                             ("serve", str(self.dir / "leaky.py"), "5"))
            self.assertWithin(int(first["bytes"]), 50e6, 0.5)


if __name__ == "__main__":
    unittest.main()
