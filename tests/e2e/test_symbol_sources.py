"""Every place and form that debug information comes in gives the same stacks."""

import os
import re
import shutil

from harness import INCLUDE_DIR, LINK_SHARED, MACHINE, PROGRAMS
from stack_scenarios import C_EVENTS, FAR, StackScenario

GUARDED_PLT = {"x86_64": ("-fcf-protection", "-Wl,-z,ibtplt"),
               "aarch64": ("-mbranch-protection=standard", "-Wl,-z,pac-plt")}[MACHINE]


class Sources(StackScenario):
    def record(self, program="./scenarios", log="run.reel"):
        self.stackreel("record", "-o", log, "-e", "none", "--", program)

    def analyze(self, *options, **arguments):
        return self.stackreel("analyze", "run.reel", "-o", "run.db", *options, **arguments).stderr

    def check(self, *options, **arguments):
        self.assertNotIn("/scenarios", self.analyze(*options, **arguments))
        self.assertSourceStacks()
        self.assertEqual(self.status(), "dwarf")

    def status(self):
        return self.value("select debug_info from modules where module = 'scenarios'")

    def build_id(self, path="scenarios"):
        return re.search(r"Build ID: (\w+)", self.execute("readelf", "-n", path).stdout)[1]

    def move(self, source, target):
        (self.dir / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.dir / source, self.dir / target)

    def separate(self):
        self.execute("objcopy", "--only-keep-debug", "scenarios", "scenarios.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=scenarios.debug", "scenarios")

    def test_compilers_linkers_and_forms(self):
        for compiler, *flags in [
            ("gcc", "-gdwarf-4", "-no-pie", "-fuse-ld=gold"),
            ("gcc", "-gdwarf-5", "-gdwarf64", "-fuse-ld=lld", "-fno-plt"),
            ("gcc", "-gz=zlib", *GUARDED_PLT),
            ("gcc", "-gz=zlib-gnu", "-ffunction-sections", "-Wl,--gc-sections"),
            ("gcc", "-Wl,--compress-debug-sections=zstd", "-Wl,--build-id=none"),
            ("gcc", "-gsplit-dwarf"),
            ("gcc", "-gsplit-dwarf", "-gdwarf-4"),
            ("clang", "-gdwarf-4", "-no-pie", "-fuse-ld=lld"),
            ("clang", "-gdwarf-5", "-fuse-ld=gold", "-ffunction-sections", "-Wl,--gc-sections"),
            ("clang", "-gsplit-dwarf", "-fuse-ld=bfd"),
        ]:
            with self.subTest(compiler=compiler, flags=flags):
                self.record(self.build_c(*flags, compiler=compiler))
                self.check()

    def test_objects_with_and_without_aranges_in_one_link(self):
        self.execute("clang", "-O2", "-g", "-c", f"-I{INCLUDE_DIR}", FAR, "-o", "far.o")
        self.assertNotIn("aranges", self.execute("readelf", "-SW", "far.o").stdout)
        self.record(self.compile("stacks/scenarios.c", "far.o", *LINK_SHARED))
        self.assertIn("aranges", self.execute("readelf", "-SW", "scenarios").stdout)
        self.check()

    def test_a_tail_call_into_and_within_a_library(self):
        self.compile("stacks/scenarios_far.c", "-shared", "-fPIC", output="libfar.so")
        self.record(self.compile("stacks/scenarios.c", self.dir / "libfar.so", *LINK_SHARED))
        self.analyze()
        self.assertRegex(self.stacks()[12], f";{C_EVENTS[12]}$")

    def test_debug_link_with_and_without_a_build_id(self):
        for flag in ("-Wl,--build-id", "-Wl,--build-id=none"):
            self.build_c(flag)
            self.separate()
            self.record()
            self.check()
            self.move("scenarios.debug", ".debug/scenarios.debug")
            self.check()
            self.move(".debug/scenarios.debug", "symbols/scenarios.debug")
            self.check("--debug-dir", "symbols")

    def test_a_debug_file_of_another_build_is_refused(self):
        for flag, identity in (("-Wl,--build-id", "build id"), ("-Wl,--build-id=none", "checksum")):
            self.build_c(flag)
            self.separate()
            self.record()
            self.build_c(flag, "-O1", output="scenarios.debug")
            self.assertIn(f"scenarios.debug is another build: wanted {identity}", self.analyze())
            self.assertEqual(self.status(), "none")

    def test_by_build_id_and_under_a_sysroot(self):
        self.build_c()
        self.separate()
        self.record()
        place = f".build-id/{self.build_id()[:2]}/{self.build_id()[2:]}.debug"
        self.move("scenarios.debug", f"root/usr/lib/debug/{place}")
        self.check("--debug-dir", "root/usr/lib/debug")
        self.move("scenarios", f"root{self.dir.resolve()}/scenarios")
        self.check("--sysroot", "root")
        self.check("--debug-dir", "root/usr/lib/debug")  # the debug file alone is enough

    def test_debuginfod_only_when_it_is_set_up(self):
        self.build_c()
        self.separate()
        self.record()
        self.move("scenarios.debug", f"server/buildid/{self.build_id()}/debuginfo")
        cache = {"DEBUGINFOD_CACHE_PATH": str(self.dir / "cache")}
        self.analyze(env={**cache, "DEBUGINFOD_URLS": ""})
        self.assertEqual(self.status(), "none")
        self.assertFalse((self.dir / "cache").exists())
        self.check(env={**cache, "DEBUGINFOD_URLS": f"file://{self.dir}/server"})

    def with_dwz(self):
        shutil.copy(self.build_c(), self.dir / "twin")
        self.execute("dwz", "-m", "common.debug", "-M", self.dir / "common.debug",
                     "scenarios", "twin")

    def test_dwz(self):
        self.with_dwz()
        self.record()
        self.check()
        self.move("common.debug", "symbols/common.debug")
        self.assertRegex(self.analyze(), "dwz file .*common.debug was not found")
        self.assertRegex(self.stacks()[50], ";main;sr_record$")
        self.check("--debug-dir", "symbols")

    def test_a_lacking_split_file_is_named(self):
        self.record(self.build_c("-gsplit-dwarf"))
        for path in self.dir.glob("*.dwo"):
            path.unlink()
        self.assertRegex(self.analyze(), r"split DWARF file .*\.dwo was not found")
        self.assertRegex(self.stacks()[50], ";main;sr_record$")
        self.assertIn("skip_without_inline_data", self.losses())

    def test_symbol_table_alone(self):
        self.record(self.build_c("-g0"))
        message = self.analyze()
        self.assertRegex(message, r"\d+\.\d% +\d+\.\d%  /\S+/scenarios: function names only")
        self.assertIn("with -g", message)
        self.assertEqual(self.status(), "symbols")
        self.assertEqual(self.rows("select function from stack_frames where function like '%.%' "
                                   "and module = 'scenarios'"), [])
        self.assertEqual(self.stacks(module="scenarios")[50], "main;sr_record")

    def test_nothing_at_all(self):
        symbols = self.execute("nm", self.build_c("-O0")).stdout
        self.execute("strip", "scenarios")
        self.record()
        self.assertIn("/scenarios: stripped", self.analyze())
        main, leaf = (int(re.search(rf"(\w+) [tT] {name}\n", symbols)[1], 16)
                      for name in ("main", "sr_record"))
        self.assertTrue(self.stacks()[50].endswith(f";scenarios+{main:#x};scenarios+{leaf:#x}"))

    def test_a_rebuilt_binary_is_never_used(self):
        self.record(self.build_c())
        wanted = self.build_id()
        self.move("scenarios", "saved")
        self.assertIn(f"/scenarios: not found (build id {wanted})", self.analyze())
        self.assertEqual(self.status(), "missing")
        self.build_c("-O1")
        for options in ([], ["--binary", "scenarios"]):
            self.assertIn(f"wanted build id {wanted}, found {self.build_id()}",
                          self.analyze(*options))
            self.assertEqual(self.status(), "rebuilt")
            self.assertNotIn("main;", self.stacks(module="scenarios")[50])
            self.assertEqual(self.losses()["binary_rebuilt"],
                             self.value("select count(*) from events"))
        self.check("--binary", "saved")

    def test_a_rebuilt_binary_without_a_build_id_is_never_used(self):
        program = self.build_c("-Wl,--build-id=none")
        self.record()
        os.utime(program, (0, 86400))
        self.assertRegex(self.analyze(),
                         r"wanted \d+ bytes from .*, found \d+ bytes from 1970-01-02")
        self.assertEqual(self.status(), "rebuilt")

    def test_a_path_that_is_no_binary_any_more(self):
        program = self.build_c()
        self.record()
        program.write_bytes(program.read_bytes()[:5000])
        self.assertIn("scenarios is cut short", self.analyze())
        program.unlink()
        os.mkfifo(program)
        self.assertIn("scenarios is not a regular file", self.analyze(timeout=20))
        self.assertIn("--debug-dir nowhere: No such",
                      self.analyze("--debug-dir", "nowhere", status=1))

    def test_a_bundle_outlives_a_redeploy(self):
        def separated(*flags):
            self.build_c(*flags)
            self.separate()

        for name, build in {
            "plain": self.build_c,
            "dwz": self.with_dwz,
            "split": lambda: self.build_c("-gsplit-dwarf"),
            "separate": separated,
            "no build id": lambda: separated("-Wl,--build-id=none"),
        }.items():
            with self.subTest(name):
                build()
                self.record()
                self.stackreel("bundle", "run.reel", "-o", "made/here")
                for path in [*self.dir.glob("*.dwo"), *self.dir.glob("*.debug")]:
                    path.unlink()
                self.build_c("-O0")
                shutil.copytree(self.dir / "made/here", self.dir / name, copy_function=shutil.copy)
                shutil.rmtree(self.dir / "made")
                self.check("--debug-dir", name)

    def test_a_bundle_holds_the_c_library_and_the_vdso_and_says_what_it_lacks(self):
        program = self.compile("stacks/clock.c")
        self.profile(program, record=["-e", "cpu"])
        program.unlink()
        self.assertIn("clock was not found",
                      self.stackreel("bundle", "run.reel", "-o", "all").stderr)
        for pattern, suffixes in (("%libc.so%", ["", ".debug"]), ("[vdso]", [""])):
            build_id = self.value("select build_id from modules where module like ?", pattern)
            for suffix in suffixes:
                place = f"all/.build-id/{build_id[:2]}/{build_id[2:]}{suffix}"
                self.assertEqual(self.build_id(place), build_id)
        self.stackreel("bundle", "run.reel", status=2)
        self.stackreel("bundle", "run.reel", "-o", "run.db", status=1)
        self.stackreel("bundle", PROGRAMS / "stacks/clock.c", "-o", "none", status=1)
        self.assertFalse((self.dir / "none").exists())

    def test_one_build_at_two_paths_is_one_module(self):
        self.record(self.build_c())
        self.record(shutil.copy(self.dir / "scenarios", self.dir / "copy"), log="other.reel")
        (self.dir / "copy").unlink()
        self.check("other.reel")
        self.assertEqual(self.rows("select samples from totals where value = 100"), [(2,)])
