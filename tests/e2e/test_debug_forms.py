"""Packaged, shared, embedded and compressed debug information reads as the plain kind does."""

import lzma
import random
import re
import shutil

import elf_sections
from harness import PROGRAMS, Scenario
from stack_scenarios import StackScenario

SHAPES = PROGRAMS / "stacks/shapes.cc"


class Forms(Scenario):
    maxDiff = None

    def build(self, *flags, compiler="g++", output="shop"):
        for name, defines in (("one", ["-DMAIN"]), ("two", [])):
            self.execute(compiler, "-std=c++17", "-O2", "-g", *flags, *defines, "-c", SHAPES,
                         "-o", f"{name}.o")
        self.execute("gcc", "one.o", "two.o", "-o", output)
        self.addresses = "".join(f"{address:#x}\n"
                                 for address in elf_sections.code_addresses(self.dir / output))

    def symbolize(self, *options, program="shop"):
        return self.stackreel("symbolize", program, *options, input=self.addresses)

    def plain(self, *flags, **options):
        """The answers for a build with ordinary DWARF, whose inline depths llvm confirms."""
        self.build(*flags, **options)
        answers = self.symbolize().stdout
        theirs = self.execute("llvm-symbolizer", "--obj=shop", input=self.addresses,
                              env={"DEBUGINFOD_URLS": ""}).stdout
        self.assertEqual(len(answers.splitlines()), len(re.findall(r":\d+:\d+\n", theirs)))
        self.assertRegex(answers, r"\t0\tTill::ring\t.*\n.*\t1\tTill::close\t.*\n.*\t2\t.*Drawer::count")
        return answers

    def check(self, expected, *options, **arguments):
        result = self.symbolize(*options, **arguments)
        self.assertEqual(result.stderr, "")
        self.assertEqual(result.stdout, expected)

    def package(self, tool="llvm-dwp"):
        self.execute(tool, "one.dwo", "two.dwo", "-o", "shop.dwp")
        for path in self.dir.glob("*.dwo"):
            path.unlink()

    def move(self, name, folder):
        (self.dir / folder).mkdir(exist_ok=True)
        shutil.move(self.dir / name, self.dir / folder)

    def test_packages(self):
        for compiler, tool, *flags in [
            ("g++", "dwp", "-gdwarf-4", "-fdebug-types-section"),
            ("clang++", "llvm-dwp", "-gdwarf-5", "-fdebug-types-section"),
        ]:
            with self.subTest(compiler=compiler, flags=flags):
                expected = self.plain(*flags, compiler=compiler)
                self.build(*flags, "-gsplit-dwarf", compiler=compiler)
                self.check(expected)
                self.package(tool)
                self.check(expected)
                elf_sections.compress(self.dir / "shop.dwp", "zstd", lambda name: "debug" in name)
                self.check(expected)
                (self.dir / "shop.dwp").unlink()

    def test_split_files_that_are_moved_compressed_stale_or_damaged(self):
        flags = ["-gdwarf-5", "-fdebug-types-section"]
        expected = self.plain(*flags)
        self.build(*flags, "-gsplit-dwarf")
        self.execute("objcopy", "--compress-debug-sections=zstd", "one.dwo")
        self.execute("objcopy", "--compress-debug-sections=zlib-gnu", "two.dwo")
        self.move("one.dwo", "kept")
        self.assertIn("one.dwo was not found, nor a package shop.dwp", self.symbolize().stderr)
        self.check(expected, "--debug-dir", "kept")
        shutil.copy(self.dir / "two.dwo", self.dir / "one.dwo")
        self.assertIn("/one.dwo is another build", self.symbolize().stderr)
        self.check(expected, "--debug-dir", "kept")

    def test_a_package_of_another_build_is_passed_over(self):
        expected = self.plain("-gdwarf-4")
        self.build("-gdwarf-4", "-gsplit-dwarf")
        self.package()
        self.move("shop.dwp", "kept")
        addresses = self.addresses
        self.build("-gdwarf-4", "-gsplit-dwarf", "-O0", output="other")
        self.addresses = addresses
        self.package()
        result = self.symbolize()
        self.assertRegex(result.stderr, r"shop.dwp does not hold \w+.dwo: it is another build")
        self.assertNotIn("Till::ring", result.stdout)
        self.check(expected, "--debug-dir", "kept")
        elf_sections.compress(self.dir / "kept/shop.dwp", "zlib", lambda name: "debug" in name,
                              damaged=".debug_info.dwo")
        self.assertIn("section .debug_info.dwo of kept/shop.dwp is damaged",
                      self.symbolize("--debug-dir", "kept").stderr)

    def share(self, *flags):
        shutil.copy(self.dir / "shop", self.dir / "twin")
        self.execute("dwz", *flags, "-m", "common", "-M", self.dir / "common", "shop", "twin")

    def test_a_supplementary_file(self):
        expected = self.plain()
        self.share("--dwarf-5")
        self.assertIn("DW_FORM_ref_sup4", self.execute("readelf", "-wa", "shop").stdout)
        self.check(expected)
        self.move("common", "kept")
        self.check(expected, "--debug-dir", "kept")
        result = self.symbolize()
        self.assertRegex(result.stderr, "its dwz file .*common was not found")
        self.assertLessEqual(set(re.findall(r"\t\d+\t(\w[^+\t]*)\t", result.stdout)),
                             set(re.findall(r"\t\d+\t([^\t]*)\t", expected)))
        self.move("shop", "first")
        self.build("-O1")
        self.share("--dwarf-5")
        self.assertIn("common is another build", self.symbolize(program="first/shop").stderr)

    def test_a_shared_file_that_has_only_strings(self):
        name = "long_enough_to_be_worth_sharing" * 4
        (self.dir / "shop.c").write_text(f"static inline int {name}(int x) {{ return x * x + 3; }}\n"
                                         f"int main(int count) {{ return {name}(count); }}")
        (self.dir / "twin.c").write_text(f"long {name}; void main() {{}}")
        for link, *flags in ([".gnu_debugaltlink"], [".debug_sup", "--dwarf-5"]):
            for program in ("shop", "twin"):
                self.execute("gcc", "-O2", "-g", f"{program}.c", "-o", program)
            self.execute("dwz", *flags, "-m", "common", "shop", "twin")
            self.assertIn(link, elf_sections.headers((self.dir / "shop").read_bytes()))
            self.assertNotIn(".debug_info", elf_sections.headers((self.dir / "common").read_bytes()))
            self.addresses = re.search(r"(\w+) T main", self.execute("nm", "shop").stdout)[1]
            result = self.symbolize()
            self.assertEqual(result.stderr, "")
            self.assertEqual([line.split("\t")[2] for line in result.stdout.splitlines()],
                             [name, "main"])

    def test_any_section_may_be_compressed(self):
        with_dwarf = self.plain()
        self.execute("strip", "-g", "shop", "-o", "names")
        names_only = self.symbolize(program="names").stdout
        self.assertIn("\tother_shop\t", names_only)
        tables = {".symtab", ".strtab", ".shstrtab"}
        for method in ("zlib", "zstd"):
            for program, expected in (("shop", with_dwarf), ("names", names_only)):
                with self.subTest(method=method, program=program):
                    packed = shutil.copy(self.dir / program, self.dir / "packed")
                    done = elf_sections.compress(packed, method,
                                                 lambda name: name in tables or "debug" in name)
                    self.assertLessEqual(tables, done)
                    self.check(expected.replace(f"{program}+", "packed+"), program="packed")
        elf_sections.compress(self.dir / "names", "zlib", tables.__contains__, damaged=".symtab")
        self.assertRegex(self.symbolize(program="names").stderr, "section .symtab of .* is damaged")

    def test_mini_debug_info_adds_to_the_exported_names(self):
        self.build("-g0")
        self.execute("gcc", "one.o", "two.o", "-Wl,--export-dynamic-symbol=main", "-o", "shop")
        self.addresses = "".join(f"{address:#x}\n"
                                 for address in elf_sections.code_addresses(self.dir / "shop"))
        expected = self.symbolize().stdout
        self.assertRegex(expected, r"(?s)(?=.*\tmain\t).*\town_shop\t")
        self.execute("objcopy", "--only-keep-debug", "shop", "mini")
        self.execute("objcopy", "--strip-symbol=main", "mini")
        self.execute("strip", "shop", "-o", "stripped")
        packed = lzma.compress((self.dir / "mini").read_bytes())

        def embed(contents):
            (self.dir / "mini.xz").write_bytes(contents)
            self.execute("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "stripped", "shop")

        embed(packed)
        self.check(expected)
        swollen = (self.dir / "mini").read_bytes() + random.Random(1).randbytes(9000) + bytes(20 << 20)
        for contents in (packed[:-20], lzma.compress(swollen, preset=0)):
            embed(contents)
            self.assertRegex(self.symbolize().stderr, "section .gnu_debugdata of .*shop is damaged")
        embed(lzma.compress(b"text"))
        self.assertRegex(self.symbolize().stderr, ".gnu_debugdata of .*shop is not an ELF file")

    def test_a_debug_folder_vouches_for_a_file_however_it_is_spelled(self):
        self.build("-fno-pie", "-O0", "-gsplit-dwarf")  # no call sites, so it cannot be checked
        self.execute("gcc", "-no-pie", "one.o", "two.o", "-o", "shop")
        main = int(re.search(r"(\w+) T main", self.execute("nm", "shop").stdout)[1], 16)
        (self.dir / "kept").mkdir()
        (self.dir / "link").symlink_to("kept")
        self.execute("objcopy", "--only-keep-debug", "shop", "kept/shop")
        (self.dir / "heap.txt").write_text(
            f"heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ {main + 1:#x} {main + 2:#x}\n"
            f"\nMAPPED_LIBRARIES:\n400000-500000 r-xp 0 00:00 0 {self.dir}/kept/shop\n")
        for folder in (self.dir / "kept", f"{self.dir}/kept/", "kept", "./link", "."):
            with self.subTest(folder=folder):
                self.stackreel("analyze", "heap.txt", "--debug-dir", folder, "-o", "run.db")
                self.assertEqual(self.rows("select debug_info from modules"), [("dwarf",)])


class Bundles(StackScenario):
    def test_a_bundle_has_packages_and_supplementary_files(self):
        def packaged():
            self.build_c("-gsplit-dwarf", "-gdwarf-4")
            self.execute("llvm-dwp", *self.dir.glob("*.dwo"), "-o", "scenarios.dwp")
            for path in self.dir.glob("*.dwo"):
                path.unlink()
            return "scenarios.dwp"

        def supplemented():
            shutil.copy(self.build_c(), self.dir / "twin")
            self.execute("dwz", "--dwarf-5", "-m", "common", "-M", "common", "scenarios", "twin")
            return "common"

        for build in (packaged, supplemented):
            with self.subTest(build.__name__):
                extra = build()
                self.stackreel("record", "-o", "run.reel", "-e", "none", "--", "./scenarios")
                self.stackreel("bundle", "run.reel", "-o", build.__name__)
                for name in ("scenarios", extra):
                    (self.dir / name).unlink()
                result = self.stackreel("analyze", "run.reel", "-o", "run.db",
                                        "--debug-dir", build.__name__)
                self.assertNotIn("/scenarios", result.stderr)
                self.assertSourceStacks()
