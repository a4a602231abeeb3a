"""One set of scenarios gives the stacks of its source, whatever the compiler did."""

import platform
import re

from comparison import FULL
from harness import INCLUDE_DIR, LINK_SHARED, LINK_STATIC, PROGRAMS, ROOT
from stack_scenarios import C_ALLOCATIONS, EXACT_HEAP, FAR, StackScenario

LEVELS = ["-O0", "-O1", "-O2", "-Os", "-O3"]
LTO = {"gcc": ["-flto"], "clang": ["-flto", "-fuse-ld=lld"]}

CXX_EVENTS = {
    1: "main;shop::Shelf<int>::operator();shop::Shelf<int>::stock;"
       "shop::(anonymous namespace)::Till::ring;shop::(anonymous namespace)::note",
    2: "main;shop::thunks;shop::Item::price",
    3: "main;shop::thunks;shop::Item::copy",
    4: "main;shop::thunks;shop::Item::weigh",
    5: "main;shop::thunks",
    6: "main;shop::lambdas;shop::lambdas::{lambda}::operator();shop::lambdas::{lambda}::operator()",
}


class Matrix(StackScenario):
    def with_profile(self, compiler, build):
        """Builds, runs (recording itself, so that the recorder is hot too), and builds again."""
        folder = self.dir / f"profile-{len(list(self.dir.glob('profile-*')))}"
        program = build(f"-fprofile-generate={folder}")
        self.execute(program, "training.reel")
        if compiler.startswith("clang"):
            self.execute("llvm-profdata", "merge", "-o", folder / "default.profdata",
                         *folder.glob("*.profraw"))
        self.assertTrue(list(folder.rglob("*.gcda")) or list(folder.glob("*.profdata")))
        return build(f"-fprofile-use={folder}")

    def each_build(self, compiler, build, check):
        lto = LTO["clang" if compiler.startswith("clang") else "gcc"]
        for flags in [[level] for level in LEVELS] + [lto, ["-O3", *lto]]:
            with self.subTest(flags=flags):
                check(build(*flags))
        for flags in ([], lto):
            with self.subTest(flags=["PGO", *flags]):
                check(self.with_profile(compiler, lambda option: build(option, *flags)))

    def check_c(self, program):
        self.profile(program, record=EXACT_HEAP)
        self.assertSourceStacks()
        self.assertEqual(self.stacks("alloc", "scenarios", C_ALLOCATIONS), C_ALLOCATIONS)
        self.assertNotIn("skip_over_lost_tail_call", self.losses())

    def check_cxx(self, program):
        self.profile(program, record=EXACT_HEAP)
        self.assertEqual(self.stacks(module="scenarios"), CXX_EVENTS)
        self.assertEqual(self.stacks("alloc", "scenarios", [70001]),
                         {70001: "main;shop::make_buffer"})
        self.assertTrue(self.stacks("alloc")[70001].endswith(";shop::make_buffer"))

    def check_static(self, program):
        self.profile(program, record=["-e", "none"])
        self.assertSourceStacks()
        self.execute(program, "run.reel")
        self.stackreel("analyze", "run.reel", "-o", "run.db")
        self.assertSourceStacks()

    def test_c_with_gcc(self):
        self.each_build("gcc", self.build_c, self.check_c)

    def test_c_with_clang(self):
        self.each_build("clang", lambda *flags: self.build_c(*flags, compiler="clang"),
                        self.check_c)

    def build_cxx(self, compiler):
        return lambda *flags: self.compile("stacks/scenarios.cc", *flags, *LINK_SHARED,
                                           compiler=compiler)

    def test_cxx_with_gcc(self):
        self.each_build("g++", self.build_cxx("g++"), self.check_cxx)

    def test_cxx_with_clang(self):
        self.each_build("clang++", self.build_cxx("clang++"), self.check_cxx)

    def test_the_scenarios_provoke_every_kind_of_clone(self):
        symbols = self.execute("nm", self.build_c("-freorder-blocks-and-partition")).stdout  # the default on x86-64
        symbols += self.execute("nm", self.build_c("-flto", "-flto-partition=max")).stdout
        for suffix in (".part.", ".cold", ".isra.", ".constprop.", ".lto_priv."):
            self.assertIn(suffix, symbols)
        self.check_c(self.dir / "scenarios")
        thin = self.build_c("-flto=thin", "-fuse-ld=lld", compiler="clang")
        self.assertIn(".llvm.", self.execute("nm", thin).stdout)
        self.check_c(thin)

    def test_static_recorder(self):
        for compiler, flags in (("gcc", ["-O0"]), ("gcc", LTO["gcc"]), ("clang", LTO["clang"])):
            with self.subTest(compiler=compiler, flags=flags):
                self.check_static(self.build_c(*flags, link=LINK_STATIC, compiler=compiler))

    def test_recorder_built_into_the_program_with_lto_and_pgo(self):
        parts = ("common", "collector", "python", "sources/slots", "unwind", "host")
        folders = ["common", f"common/arch/{platform.machine()}", "format", "format/write",
                   *(f"recorder/{part}" for part in parts)]
        sources = [path for folder in folders for path in sorted((ROOT / folder).glob("*.c"))]
        link = [*sources, '-DSTACKREEL_VERSION="0"', "-w", "-llz4", "-lz", "-lm"]
        for compiler in ("gcc", "clang") if FULL else ("gcc",):  # each takes most of a minute
            with self.subTest(compiler=compiler):
                self.check_static(self.with_profile(compiler, lambda option: self.build_c(
                    option, *LTO[compiler], link=link, compiler=compiler)))

    def test_a_caller_without_call_sites(self):
        self.execute("gcc", "-O2", "-g", "-c", f"-I{INCLUDE_DIR}", FAR, "-o", "far.o")
        self.check_c(self.compile("stacks/scenarios.c", "-O0", "far.o", *LINK_SHARED))

    def test_rust(self):
        link = [f"-Clink-arg={flag}" for flag in LINK_SHARED]
        for flags in (["-Copt-level=0"], ["-O"], ["-O", "-Csymbol-mangling-version=v0"]):
            with self.subTest(flags=flags):
                self.execute("/usr/bin/rustc", "-g", *flags, *link,
                             PROGRAMS / "stacks/scenarios.rs")
                self.profile("./scenarios", record=EXACT_HEAP)
                found = {**self.stacks(), **self.stacks("alloc", values=[70001])}
                closure = r"scenarios::main::\{+closure[#0]*\}+"
                expected = {
                    1: "scenarios::note",
                    2: f"scenarios::shop::visit[^;]*;{closure}",
                    3: re.escape("<scenarios::shop::Item as scenarios::shop::Priced>::price"),
                    70001: "scenarios::shop::reserve",
                }
                for value, pattern in expected.items():
                    self.assertRegex(found[value], f";scenarios::main;{pattern}$")
