"""This machine's build and the cross-build give the same answers, byte for byte, for the profiles of
both processors. tests/matrix/aarch64.sh runs this on x86-64, with $STACKREEL_AARCH64_BUILD and
$STACKREEL_AARCH64_ROOT set. It also has the tests that need the cross compilers."""

import contextlib
import os
import random
import sqlite3
from pathlib import Path

from harness import PROGRAMS, ROOT, STACKREEL
from processor_fixtures import PROCESSORS, WithFixtures
from test_aarch64_code import Linked

ARM_ROOT = Path(os.environ["STACKREEL_AARCH64_ROOT"])
LIBRARIES = ARM_ROOT / "usr/lib/aarch64-linux-gnu"
# Not by qemu's -L, with which the two would see different files.
EMULATED = ["qemu-aarch64", LIBRARIES / "ld-linux-aarch64.so.1", "--library-path", LIBRARIES,
            Path(os.environ["STACKREEL_AARCH64_BUILD"]) / "bin/stackreel"]
GCC = ["aarch64-linux-gnu-gcc", "-g", "-O2"]
QUESTIONS = (["info", "--all"], ["top"], ["export", "--format", "pprof", "-o", "-"],
             ["export", "--format", "folded", "-o", "-"], ["report", "-o", "-"])
RECORD = """
work='import json, threading, time
threading.Thread(target=time.sleep, args=[0.5]).start()
for _ in range(300): json.loads(json.dumps([{"n": str(n)} for n in range(500)]))'
stackreel record -o python.reel -- /usr/bin/python3 -c "$work"
perf record -q -N -e cpu-clock --call-graph dwarf -F 200 -o python.data /usr/bin/python3 -c "$work"
stackreel bundle python.reel python.data -o files
"""


class SameAnswers(WithFixtures):
    def answers(self, program, path, options):
        def run(*arguments):
            result = self.execute(*program, *arguments, status=None, text=False, errors=None, timeout=900,
                                  env={"HOME": str(self.dir), "DEBUGINFOD_URLS": ""})
            return result.returncode, result.stdout, result.stderr

        (self.dir / "run.db").unlink(missing_ok=True)
        answers = {"analyze": run("analyze", path, "-o", "run.db", *options)}
        if answers["analyze"][0] == 0:
            with contextlib.closing(sqlite3.connect(self.dir / "run.db")) as database:
                database.text_factory = bytes
                for name, in database.execute("select name from sqlite_master where type = 'table'").fetchall():
                    answers[name.decode()] = database.execute(f"select * from {name.decode()}").fetchall()
            answers.update({" ".join(words): run(words[0], "run.db", *words[1:]) for words in QUESTIONS})
        return answers

    def compare(self, path, *options):
        """Returns whether the input could be read."""
        with self.subTest(str(path)):
            native, emulated = (self.answers(one, path, options) for one in ([STACKREEL], EMULATED))
            self.assertEqual(list(native), list(emulated), (native["analyze"], emulated["analyze"]))
            for name, answer in native.items():
                self.assertTrue(answer == emulated[name], f"{name} differs")
            return native["analyze"][0] == 0

    def test_the_fixtures(self):
        for processor in PROCESSORS:
            folder = self.unpack(processor)
            for name in ("run.reel", "copies.data", "chains.data"):
                self.assertTrue(self.compare(folder / name, "--debug-dir", folder))
        (self.dir / "files").mkdir()
        for log in sorted((ROOT / "tests/fixtures").glob("*.reel")):
            self.stackreel("bundle", log, "-o", "files", status=None)  # only this machine has its vDSO
            self.assertTrue(self.compare(log, "--debug-dir", "files"))

    def test_imports(self):
        seeds = sorted((ROOT / "tests/fuzz/seeds").glob("import_*/*"))
        self.assertGreater(sum(bool(self.compare(seed)) for seed in seeds), 15)

    def compare_python(self, processor):
        for name in ("python.reel", "python.data"):
            self.assertTrue(self.compare(name, "--debug-dir", "files"))
            self.assertEqual(self.rows("select processor from recordings"), [(processor,)])
            self.assertGreater(self.value(
                "select total(value * (ending = 'root')) / total(value) from events join stacks using (stack_id)"
                " where kind = 'cpu'"), 0.8)

    def test_python_on_x86_64(self):
        self.execute("sh", "-ec", RECORD, env={"PATH": f"{STACKREEL.parent}:{os.environ['PATH']}"})
        self.compare_python("x86_64")

    def test_python_on_aarch64(self):
        self.execute(ROOT / "tests/matrix/vm.sh", "--write", self.dir, "aarch64", "sh", "-ec", RECORD, timeout=3600)
        self.compare_python("aarch64")


class CrossTools(Linked):
    def test_gcc_and_gold(self):
        self.check(GCC, "aarch64-linux-gnu-ld")
        # gold puts .text after .far, unless a script says otherwise.
        (self.dir / "far.ld").write_text("SECTIONS { . = 0x500000; .text : { *(.text .text.*) } .plt : { *(.plt) }"
                                         " . = 0x20000000; .far : { *(.far) } . = ALIGN(0x10000); }")
        self.check(GCC, "aarch64-linux-gnu-ld.gold", "-T", "far.ld")
        self.check(GCC + ["-gdwarf-4"], "aarch64-linux-gnu-ld.gold", "-T", "far.ld", "-pie")

    def assertLinesAgree(self, binary, reference):
        code = self.disassemble(reference)
        addresses = random.Random(3).sample([address for part in code.values() for address, *_ in part], 5000)
        pairs = [([frame[1:] for frame in ours], [frame[1:] for frame in theirs]) for ours, theirs
                 in zip(self.ours(binary, addresses), self.llvm(reference, addresses), strict=True) if theirs[0][2]]
        self.assertGreater(sum(len(theirs) > 1 for _, theirs in pairs), 100)
        self.assertGreaterEqual(sum(ours == theirs for ours, theirs in pairs) / len(pairs), 0.99)

    def test_the_cross_build_reads_as_in_llvm(self):
        self.assertLinesAgree(EMULATED[-1], EMULATED[-1])

    def test_gos_table_reads_as_its_dwarf_does_in_llvm(self):
        self.execute("go", "build", "-o", "whole", PROGRAMS / "stacks/wrappers.go", timeout=900,
                     env={"GOARCH": "arm64", "GOCACHE": str(ARM_ROOT.parent / "aarch64-go"), "GOPROXY": "off"})
        self.execute("aarch64-linux-gnu-strip", "whole", "-o", "stripped")
        self.assertLinesAgree("stripped", "whole")
