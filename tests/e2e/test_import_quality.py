"""An import says when its file is cut short, and when its names may be another build's."""

import os
import struct
import unittest

from pprof_files import Builder
from test_import_formats import JEMALLOC, MAP, TEXTS, TOTALS, Import
from test_import_producers import JAVA, THREADZ

CUT = {"import_cut_short", "import_records_missing"}
FRAMES = ("@ 0x401011 0x402021 0x403031\n#\t0x401010\tmain.f+0x10\ta.go:7\n"
          "#\t0x402020\tmain.main+0x20\ta.go:9\n\n")
GO_BLOCK = f"--- contention:\ncycles/second=1000000000\n900 3 {FRAMES}800 2 {FRAMES}"
# All that is in use is in the first record, so only the counts of allocations show a cut after it.
GO_HEAP = (f"heap profile: 1: 8 [5: 40] @ heap/2\n1: 8 [1: 8] {FRAMES}0: 0 [4: 32] {FRAMES}"
           "# runtime.MemStats\n")
CPU = struct.pack("<12Q", 0, 3, 0, 4000, 0, 1, 2, 0x401010, 0x7f0000000101, 0, 1, 0) + MAP.encode()
JEMALLOC_SETTINGS = {"LD_PRELOAD": "libjemalloc.so.2",
                     "MALLOC_CONF": "prof:true,prof_final:true,prof_prefix:j"}


class Cuts(Import):
    def test_a_cut_is_a_loss(self):
        """Each file is cut just before the last place where it has each of the texts."""
        for data, places in [
            (GO_HEAP, ["0: 0", "3031", "#\t0x401010", "#\t0x402020", "a.go:9"]),
            (GO_BLOCK, ["000\n900", " 0x401011", "3031", "#\t0x401010", "#\t0x402020", "a.go:9"]),
            (GO_BLOCK.replace(" 0x403031", ""), ["0x402020", "main.main", "a.go:9"]),
            (TEXTS["go-count"], ["1 @ 0x403031"]),
            (TEXTS["gperftools-heap"], ["1:    1000 [", "MAPPED", "00400000", "7f0000000000-", "pthread"]),
            (TEXTS["contention"], ["  890", "--- Memory", "  home="]),
            (JEMALLOC, ["@ 0x402021", "MAPPED"]),
            (THREADZ, ["--- Thread", "--- Memory"]),
            (CPU, ["00400000", "7f0000000000-"]),
            (JAVA["java-heap"], [" 50 2", " 0x00000003", " stub/JIT"]),
            (JAVA["java-contention"], [" 0x00000001 shop"]),
            (JAVA["java-cpu"], ["\n 0x00000001", " 0x00000005"]),
        ]:
            data = data if isinstance(data, bytes) else data.encode()
            with self.subTest(data[:30]):
                self.load(data)
                self.assertFalse(CUT & self.losses().keys())
            for place in places:
                with self.subTest(data[:30], place=place):
                    self.assertIn("cut short", self.load(data[:data.rindex(place.encode())]).stderr)
                    self.assertTrue(CUT & self.losses().keys())

    def test_a_missing_last_newline_is_no_cut(self):
        for text in (GO_BLOCK, GO_HEAP, TEXTS["go-count"], TEXTS["contention"],
                     JEMALLOC + "7ffc00000000-7ffc00021000 rw-p 00000000 00:00 0 [stack]\n"):
            with self.subTest(text[:30]):
                self.assertNotIn("cut short", self.load(text.rstrip()).stderr)

    def test_a_cut_that_cannot_be_read_is_refused_as_one(self):
        profile = Builder("samples/count")
        profile.sample([profile.location("last")], [1])
        for data in (GO_HEAP[:GO_HEAP.index(" 32]")], JEMALLOC[:JEMALLOC.index("xp")], CPU[:60],
                     profile.encode()[:-len("..last")]):
            with self.subTest(data[:30]):
                self.assertIn("cut short", self.load(data, status=1).stderr)

    def test_a_cut_base(self):
        (self.dir / "base").write_text(GO_HEAP[:GO_HEAP.index("0: 0")])
        self.load(GO_HEAP, "--base", "base")
        self.assertIn("import_base_incomplete", self.losses())


class Builds(Import):
    """The library has one return address in the profile, and is deleted while it is mapped."""

    def setUp(self):
        super().setUp()
        (self.dir / "kept").mkdir()

    def build_library(self, output, *flags):
        return self.compile("import/deleted.c", "-DLIBRARY", "-shared", "-fPIC",
                            "-fno-toplevel-reorder", *flags, output=output)

    def make_profile(self, *flags):
        self.build_library("library.so", *flags)
        self.execute(self.compile("import/deleted.c"), "./library.so", env=JEMALLOC_SETTINGS)
        self.text = next(self.dir.glob("j.*.heap")).read_text()
        self.assertIn("library.so (deleted)", self.text)

    def leaf(self, *options, data=None):
        self.load(data or self.text, *options)
        return self.value("select leaf from totals join stacks using (stack_id) order by value desc")

    def keep_debug_file(self, *flags):
        self.execute("objcopy", "--only-keep-debug", self.build_library("kept/library.so", *flags))

    def test_a_deleted_library_is_found_and_checked(self):
        self.make_profile()
        self.build_library("kept/library.so")
        self.assertEqual(self.leaf("--binary", "kept/library.so"), "library_leak")
        self.assertEqual(self.leaf("--debug-dir", "kept"), "library_leak")
        self.build_library("library.so")
        self.assertEqual(self.leaf(), "library_leak")
        self.assertFalse([reason for reason in self.losses() if reason.startswith("import_")])

        self.build_library("library.so", "-DNEWER")
        self.assertRegex(self.leaf(), r"^library\.so\+0x")
        self.assertEqual(self.leaf("--debug-dir", "kept"), "library_leak")
        self.assertIn("is not the build",
                      self.load(self.text, "--binary", "library.so", status=1).stderr)

    def test_a_debug_file_is_checked_by_its_call_sites(self):
        self.make_profile()
        self.keep_debug_file()
        for options in (["--debug-dir", "kept"], ["--binary", "kept/library.so"]):
            self.assertEqual(self.leaf(*options), "library_leak")
            self.assertNotIn("import_file_unchecked", self.losses())
        self.keep_debug_file("-DNEWER")
        self.leaf("--debug-dir", "kept")
        self.assertIn("import_file_unchecked", self.losses())

    def test_a_stale_debug_file_with_several_misfits_is_not_used(self):
        program = self.compile("import/native.c")
        self.execute(program, env={"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": "tc"})
        self.execute("objcopy", "--only-keep-debug", self.compile("import/native.c", "-Os"),
                     "kept/native")
        program.unlink()
        self.load((self.dir / "tc.0001.heap").read_text(), "--debug-dir", "kept")
        self.assertEqual(self.value("select debug_info from modules where module = 'native'"),
                         "rebuilt")

    def test_a_debug_file_without_call_sites_is_used_with_a_warning(self):
        self.make_profile("-O0")
        self.keep_debug_file("-O0")
        self.assertEqual(self.leaf("--debug-dir", "kept"), "library_leak")
        self.assertIn("import_file_unchecked", self.losses())

    def test_protobuf_without_build_ids(self):
        self.make_profile()
        line = next(line for line in self.text.splitlines() if "r-xp" in line and "library" in line)
        start, end, offset = (int(word, 16) for word in
                              [*line.split()[0].split("-"), line.split()[2]])
        caller = next(pc for pc in (int(word, 16) for word in self.text.split() if word[:2] == "0x")
                      if start <= pc < end)
        profile = Builder("objects/count", "space/bytes")
        mapping = profile.mapping(start, end, offset, f"{self.dir}/library.so (deleted)")
        profile.sample([profile.location("malloc"),
                        profile.location(address=caller - 1, mapping=mapping)], [1, 8])
        self.build_library("library.so")
        self.assertEqual(self.leaf(data=profile.encode()), "library_leak")
        self.assertEqual(self.losses(), {})
        self.build_library("library.so", "-DNEWER")
        self.load(profile.encode())
        self.assertIn("import_file_unchecked", self.losses())

    def test_where_a_signal_came_is_no_sign_of_another_build(self):
        library = self.compile("import/handler.c", "-DLIBRARY", "-shared", "-fPIC", output="spin.so")
        self.execute(self.compile("import/handler.c", "-Wl,--no-as-needed", library),
                     env=JEMALLOC_SETTINGS)
        self.load(next(self.dir.glob("j.*.heap")).read_text())
        self.assertTrue([row for row in self.rows(TOTALS) if row[1].endswith(";main;spin;on_timer")])
        self.assertEqual(self.losses(), {})

    def test_a_file_with_only_interrupted_pcs_goes_by_its_inode(self):
        program = self.compile("import/native.c", "-no-pie")
        main = next(int(line.split()[0], 16) for line in self.execute("nm", program).stdout.splitlines()
                    if line.endswith(" main"))
        words = struct.pack("<11Q", 0, 3, 0, 4000, 0, 1, 1, main, 0, 1, 0)
        for inode, losses in [(os.stat(program).st_ino, {}), (1, {"import_file_unchecked": 1})]:
            line = f"00400000-00500000 r-xp 00000000 08:01 {inode} {program}\n"
            self.assertEqual(self.leaf(data=words + line.encode()), "main")
            self.assertEqual(self.losses(), losses)


if __name__ == "__main__":
    unittest.main()
