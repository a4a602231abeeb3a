"""Go programs are known by their build ids, and their tables are found in every layout."""

import os
import re
import shutil
import struct
import tempfile

from harness import PROGRAMS, Scenario
from pprof_files import Builder
from program_cache import compile_go

STACK = "runtime.main;main.main;main.caller;main.inlined;main.leaf"


class Built(Scenario):
    @classmethod
    def setUpClass(cls):
        cls.cache = cls.enterClassContext(tempfile.TemporaryDirectory())
        version = os.popen("go env GOVERSION").read()
        cls.without_gnu_id = "-B=none" if int(re.search(r"go1\.(\d+)", version)[1]) >= 24 else ""

    def build(self, linker_flags, *flags):
        (self.dir / "spin").unlink(missing_ok=True)
        compile_go([*flags, f"-ldflags={linker_flags}"], [PROGRAMS / "attach/spin.go"],
                   self.dir / "spin", self.cache)
        (self.dir / "spin").chmod(0o755)
        return self.execute("go", "tool", "buildid", "spin").stdout.strip()

    def analyze(self, *options):
        return self.stackreel("analyze", "run.reel", "-o", "run.db", *options).stderr

    def module(self, column):
        return self.value(f"select {column} from modules where module = 'spin'")

    def check_stacks(self):
        found = self.rows("select distinct folded, ending from stacks where leaf = 'main.leaf'")
        self.assertEqual([(folded.removeprefix("runtime.goexit;"), ending) for folded, ending in found],
                         [(STACK, "root")])

    def test_by_gnus_id_which_no_segment_covers(self):
        self.build("-B=0x0123456789abcdef")
        self.profile("./spin")
        os.utime(self.dir / "spin", (0, 86400))
        self.analyze()
        self.check_stacks()
        (self.dir / "spin").unlink()
        self.assertIn("not found (build id 0123456789abcdef)", self.analyze())

    def test_by_gos_own_id(self):
        recorded = self.build(self.without_gnu_id)
        self.profile("./spin")
        address = int(re.search(r"(\w+) T main.leaf", self.execute("nm", "spin").stdout)[1], 16)
        self.stackreel("bundle", "run.reel", "-o", "bundle")
        shutil.copy(self.dir / "spin", self.dir / "saved")
        rebuilt = self.build(f"{self.without_gnu_id} -w")
        self.assertIn(f"wanted build id {recorded}, found {rebuilt}", self.analyze())
        self.assertEqual(self.module("debug_info"), "rebuilt")
        for options in (["--binary", "saved"], ["--debug-dir", "bundle"]):
            self.analyze(*options)
            self.check_stacks()
            self.assertEqual(self.module("build_id"), recorded)

        profile = Builder("cpu/nanoseconds")
        mapping = profile.mapping(0x400000, 0x800000, 0, str(self.dir / "spin"), recorded)
        profile.sample([profile.location(address=address, mapping=mapping)], [1])
        (self.dir / "cpu.pb").write_bytes(profile.encode())
        self.stackreel("analyze", "cpu.pb", "-o", "run.db")
        self.assertEqual(self.module("debug_info"), "rebuilt")
        self.stackreel("analyze", "cpu.pb", "-o", "run.db", "--debug-dir", "bundle")
        self.assertEqual(self.rows("select leaf from stacks"), [("main.leaf",)])

    def test_an_id_that_a_build_system_chose_is_not_trusted(self):
        self.build(f"{self.without_gnu_id} -buildid=redacted")
        self.profile("./spin")
        self.build(f"{self.without_gnu_id} -buildid=redacted -w")
        self.analyze()
        self.assertEqual(self.module("debug_info"), "rebuilt")

    def test_a_c_program_is_not_known_by_the_id_of_its_go_archive(self):
        (self.dir / "archive.s").write_text(
            '.section .note.go.buildid,"a",@note\n.balign 4\n.long 4, 83, 4\n.ascii "Go\\0\\0"\n'
            f'.asciz "{"/".join(["a" * 20] * 4)}"\n.section .note.GNU-stack,""\n')
        (self.dir / "spin.c").write_text("int main() { for (volatile int i = 0; i < 50000000;) i++; }")
        build = ["gcc", "spin.c", "archive.s", "-Wl,--build-id=none", "-o", "spin"]
        self.execute(*build)
        self.profile("env", "./spin")
        self.execute(*build, "-g", "-O2")
        self.analyze()
        self.assertEqual(self.rows("select distinct debug_info from modules where module = 'spin'"),
                         [("rebuilt",)])

    def test_a_stripped_program_whose_code_starts_with_c(self):
        """lld also leaves the runtime's record of where Go's code starts to relocations."""
        self.build("-s -w -linkmode=external -extldflags=-fuse-ld=lld", "-buildmode=pie")
        self.profile("./spin")
        self.assertEqual(self.module("debug_info"), "gopclntab")
        self.check_stacks()

    def test_preloaded_under_another_command(self):
        self.build("-s -w -B=0x0123456789abcdef", "-buildmode=pie")
        self.profile("env", "./spin")
        self.check_stacks()


class Layouts(Scenario):
    """A made-up program, as no one compiler writes all layouts: `inner` is inlined into `outer`."""

    TEXT, TABLE = 0x10000, 0x20000

    def symbolize(self, function_data_at, ends_table=True):
        names = b"outer\0inner\0".ljust(16, b"\0")
        inline_index = bytes([0, 0, 8, 2, 8, 0, 0, 0])  # at 1: none for 8 bytes, then entry 0 for 8
        record = struct.pack("<10I4B7I", *[0] * 7, 3, 0, 0, 0, 0, 0, 4, 0, 0, 1, 0, 0, 0, 0)
        functions = struct.pack("<4I", 0, 16, 16, 0) + record
        header = struct.pack("<II8Q", 0xFFFFFFF1, 0x08010000, 1, 0, 0, 72, 0, 0, 88, 96)
        tree_at = self.TABLE + 96 + len(functions)
        table = header + names + inline_index + functions + struct.pack("<4I", 0, 6, 0, 0)
        module = bytearray(600)
        struct.pack_into("<2Q", module, 0, self.TABLE, self.TABLE + 72)
        struct.pack_into("<Q", module, 176, self.TEXT)
        struct.pack_into("<Q", module, 320, 64)  # itaboffset, from Go 1.27 on
        struct.pack_into("<2Q", module, function_data_at, tree_at,
                         self.TABLE + len(table) if ends_table else 0)
        (self.dir / "table").write_bytes(table)
        (self.dir / "module").write_bytes(module)
        (self.dir / "made.s").write_text('.text\n.skip 16\n.section .gopclntab,"a"\n.incbin "table"\n'
                                         '.section .go.module,"aw"\n.incbin "module"\n')
        self.execute("gcc", "-nostdlib", "-static", "-s", "made.s", "-o", "made", "-Wl,-e0",
                     f"-Wl,-Ttext={self.TEXT:#x},--section-start=.gopclntab={self.TABLE:#x}",
                     "-Wl,--section-start=.go.module=0x30000")
        result = self.stackreel("symbolize", "made", input=f"{self.TEXT + 9:x}\n")
        return [line.split("\t")[2] for line in result.stdout.splitlines()], result.stderr

    def test_go_1_26_and_1_27(self):
        for offset in (320, 344):
            self.assertEqual(self.symbolize(offset), (["inner", "outer"], ""))

    def test_an_unknown_layout_is_reported(self):
        functions, warning = self.symbolize(344, ends_table=False)
        self.assertEqual(functions, ["outer"])
        self.assertIn("the inlined calls in its Go table were not found", warning)
