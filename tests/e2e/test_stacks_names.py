"""A frame has the name of the function that ran, or says that it may not."""

import re

from harness import LINK_SHARED, PROGRAMS
from stack_scenarios import EXACT_HEAP, StackScenario

NO_KINDS = ["-e", "none"]
ICF = ["-ffunction-sections", "-Wl,--icf=all"]


class NameScenario(StackScenario):
    def leaves(self, kind="step"):
        found = self.rows("select distinct raw_value, leaf from events join stacks "
                          "using (stack_id) where kind = ?", kind)
        return {value: " and ".join(sorted(leaf for other, leaf in found if other == value))
                for value, _ in found}


class Modules(NameScenario):
    def test_cxx_with_any_amount_of_debug_information(self):
        long_name = f"writer::put<{', '.join(map(str, range(300)))}>"
        scan = {"-g": "parser::scan", "-g1": "scan"}  # all that DWARF has
        for compiler, level in (("g++", "-g"), ("g++", "-g1"), ("clang++", "-g"),
                                ("clang++", "-gline-tables-only"), ("clang++", "-g0")):
            with self.subTest(compiler=compiler, level=level):
                self.profile(self.compile("names/modules.cc", "-g0", level, *LINK_SHARED,
                                          compiler=compiler), record=EXACT_HEAP)
                leaves = self.leaves()
                self.assertEqual([leaves[1], leaves[2], leaves[4]],
                                 ["parser::run", "writer::run", long_name])
                if level in scan:
                    self.assertEqual(leaves[3], scan[level])
                allocations = self.leaves("alloc").items()
                large = {leaf for size, leaf in allocations if 70000 < size < 70100}
                self.assertEqual(large, {"fill"})

    def test_functions_nested_deep_in_others_are_named_without_delay(self):
        body = "NOTE(1);"
        for level in reversed(range(40)):
            body = f"struct S{level} {{ static void run() {{ {body} }} }}; S{level}::run();"
        (self.dir / "nested.cc").write_text(f'#include "note.h"\nint main() {{ {body} }}\n')
        self.profile(self.compile(self.dir / "nested.cc", "-O0", f"-I{PROGRAMS / 'names'}",
                                  *LINK_SHARED, compiler="g++"), record=NO_KINDS)
        self.assertRegex(self.leaves()[1], "S37::run::S38::run::S39::run$")

    def test_rust_with_any_amount_of_debug_information(self):
        link = [f"-Clink-arg={flag}" for flag in LINK_SHARED]
        version = self.execute("/usr/bin/rustc", "--version").stdout
        has_line_tables_only = int(version.split(".")[1]) >= 71
        for level in ("0", "line-tables-only" if has_line_tables_only else "1", "2"):
            with self.subTest(level=level):
                self.execute("/usr/bin/rustc", "-O", f"-Cdebuginfo={level}", *link,
                             PROGRAMS / "names/modules.rs")
                self.profile("./modules", record=EXACT_HEAP)
                self.assertEqual(self.leaves(),
                                 {1: "modules::parser::run", 2: "modules::writer::run"})
                self.assertEqual(self.leaves("alloc")[70001], "modules::fill")
                if level != "0":  # the table and the strings too are charged to our source
                    files = self.rows("select distinct file from stack_frames join stacks "
                                      "using (stack_id) where position = 0 "
                                      "and folded like '%::fill%'")
                    self.assertEqual(files, [(str(PROGRAMS / "names/modules.rs"),)])

    def test_fortran_with_any_amount_of_debug_information(self):
        for level in ("-g0", "-g1", "-g"):
            with self.subTest(level=level):
                self.execute("gfortran", level, PROGRAMS / "names/modules.f90", "-o", "modules",
                             *LINK_SHARED)
                self.profile("./modules", record=NO_KINDS)
                self.assertEqual(self.leaves(), {1: "parser::run", 2: "writer::run"})


class Regions(NameScenario):
    def test_a_region_has_the_name_of_its_parent_once(self):
        expected = {1: "shop::price", 2: "shop::weigh<2>", 3: "shop::weigh<3>", 4: "tax", 5: "tax"}
        openmp = {"g++": ["-fopenmp"], "clang++": ["-Xclang", "-fopenmp", "-l:libomp.so.5"]}
        for compiler, flags in (("g++", []), ("clang++", []), ("clang++", ["-O0"]),
                                ("clang++", ["-O0", "-g0", "-fno-pie", "-no-pie"])):
            with self.subTest(compiler=compiler, flags=flags):
                program = self.compile("names/regions.cc", *flags, *openmp[compiler], *LINK_SHARED,
                                       compiler=compiler)
                self.profile(program, record=NO_KINDS, env={"OMP_WAIT_POLICY": "passive"})
                self.assertEqual(self.leaves(), expected)
                callers = self.rows("select distinct module from stack_frames where position = 1")
                self.assertNotIn(("regions",), callers)


class Folding(NameScenario):
    CALLED = {1: "main;buy;note", 2: "main;sell;note", 3: "main;jumps_to_buy;buy;note",
              4: "main;jumps_to_sell;sell;note", 5: "main;lend;note", 6: "main;borrow;note",
              7: "main;original;note"}

    def record(self, *flags, **options):
        program = self.compile("names/folded.c", *flags, *LINK_SHARED, **options)
        symbols = self.execute("nm", program).stdout
        self.assertEqual(len(set(re.findall(r"(\w+) . (?:buy|sell)$", symbols, re.M))), 1)
        self.profile(program, record=NO_KINDS)
        return self.stacks(module="folded")

    def test_the_call_names_a_folded_function(self):
        for compiler, flags in (("gcc", ["-DLINKAGE=static"]),
                                ("gcc", ["-fno-ipa-icf", "-fuse-ld=gold", *ICF]),
                                ("clang", ["-fuse-ld=lld", *ICF])):
            with self.subTest(compiler=compiler, flags=flags):
                self.assertEqual(self.record(*flags, compiler=compiler), self.CALLED)
                self.assertEqual(self.losses(), {})

    def test_where_the_call_does_not_tell_the_name_says_so(self):
        stacks = self.record("-DTHROUGH_POINTER", "-fuse-ld=lld", *ICF, compiler="clang")
        self.assertEqual([stacks[8], stacks[9], stacks[10]],
                         ["main;buy [or sell];note", "main;shop;buy;note",
                          "main;market;buy [or sell];note"])
        self.assertEqual(self.losses(), {"folded_function": 2})
        self.assertIn("folded_function (2)", self.stackreel("top", "run.reel").stderr)

        (self.dir / "my.rules").write_text("drop buy")
        self.stackreel("record", "-o", "next.reel", *NO_KINDS, "--", "./folded")
        self.stackreel("analyze", "run.db", "next.reel", "--rules", "my.rules")
        self.assertEqual(self.rows("select recording_id, folded like '%buy%' from events join stacks using (stack_id)"
                                   " where raw_value = 8 order by 1"), [(1, 1), (2, 0)])
        self.stackreel("analyze", "run.reel", "-o", "run.db", "--rules", "my.rules")
        self.assertEqual(self.stacks(module="folded")[8], "main;note")
        self.assertEqual(self.losses(), {})

    def test_a_call_that_gcc_redirected_is_not_believed(self):
        for compiler, flags in (("gcc", []), ("g++", ["-Os"])):
            with self.subTest(compiler=compiler):
                self.profile(self.compile("names/folded_to_jump.c", *flags, *LINK_SHARED,
                                          compiler=compiler, output="folded"), record=NO_KINDS)
                self.assertEqual(self.stacks(module="folded"),
                                 {1: "main;buy [or sell];note", 2: "main;buy [or sell];note",
                                  3: "main;forward;note"})

    def test_without_dwarf_no_call_tells(self):
        stacks = self.record("-DLINKAGE=static", "-g0")
        self.assertEqual([stacks[1], stacks[2]], ["main;buy [or sell];note"] * 2)


class Reflection(NameScenario):
    def test_a_go_method_outlives_the_wrapper_that_it_is_inlined_into(self):
        self.execute("go", "build", "-o", "program", PROGRAMS / "names/reflected.go",
                     env={"GOCACHE": str(self.dir / "cache"), "GOPROXY": "off", "CGO_ENABLED": "0"})
        heap = self.profile("./program").stdout
        record = next(text for text in heap.split("\n\n") if "main.work" in text)
        reported = ";".join(reversed(re.findall(r"^#\t\w+\t(\S+)\+0x", record, re.M)))
        self.assertRegex(reported, ";reflect.Value.call;main.Cart.Checkout;main.work$")
        query = "select distinct folded from stacks where leaf = 'main.work'"
        self.assertEqual(self.rows(query), [(f"runtime.goexit;{reported}",)])

        (self.dir / "heap.txt").write_text(heap)
        self.stackreel("analyze", "heap.txt", "--binary", "program", "-o", "run.db")
        self.assertEqual(self.rows(query), [(f"runtime.goexit;{reported}",)])

        # Without the runtime's table, an old compiler's DWARF has only the wrapper's name.
        program = self.dir / "program"
        magic = rb"[\xf0\xf1]\xff\xff\xff(?=\0\0\x01\x08)"
        program.write_bytes(re.sub(magic, bytes(4), program.read_bytes()))
        self.stackreel("analyze", "heap.txt", "--binary", "program", "-o", "run.db")
        self.assertRegex(self.value(query), r";main.(Cart|\(\*Cart\)).Checkout;main.work$")


class IdleRules(NameScenario):
    def test_a_rule_that_does_nothing_says_so(self):
        self.profile(self.build_c(), record=EXACT_HEAP)
        (self.dir / "my.rules").write_text(
            "drop first_jumper\n" "drop frist_jumper\n" "prune kind=alloc far_allocate\n"
            "prune kind=alloc main\n" "root kind=mutex main\n" "drop note callee=nobody\n"
            "keep on_hit\n" "entry kind=alloc malloc\n" "entry kind=alloc zmalloc\n")
        for command in (["analyze", "-q", "run.reel", "-o", "run.db"], ["top", "run.reel"]):
            warnings = self.stackreel(*command, "--rules", "my.rules").stderr
            self.assertEqual(re.findall(r"my.rules:(\d+): this rule (\w+ \w+)", warnings),
                             [("2", "matches no"), ("4", "pruned nothing"),
                              ("5", "matches nothing"), ("6", "matches no"), ("9", "matches no")])
            self.assertNotIn("default.rules", warnings)

        (self.dir / "my.rules").write_text("drop nobody\n" * 500)
        warnings = self.stackreel("top", "run.reel", "--rules", "my.rules").stderr
        self.assertEqual(warnings.count("this rule"), 10)
        self.assertIn("490 more of the rules did nothing", warnings)
