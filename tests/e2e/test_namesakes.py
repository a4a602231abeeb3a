"""Static functions of one name are apart in every listing, and SQL keeps the name as it is."""

import json
import re
import shutil
from pathlib import Path

from harness import LINK_SHARED, PROGRAMS, Scenario
from report_payload import unpack

INLINED = "-DINLINING=inline __attribute__((always_inline))"
LABELS = ["helper (namesakes.c)", "helper (namesakes_far.c)"]


class Namesakes(Scenario):
    def record(self, *flags, **options):
        self.compile("names/namesakes.c", PROGRAMS / "names/namesakes_far.c", *flags, *LINK_SHARED,
                     **options)
        self.profile("./namesakes", record=["-e", "none"])

    def own_totals(self):
        rows = self.rows("select function, defined_in, self from function_totals "
                         "where self > 0 order by self desc")
        return [(function, Path(file).name, own) for function, file, own in rows]

    def test_each_has_a_row_of_its_own(self):
        for compiler, flags in (("gcc", []), ("gcc", [INLINED, "-flto"]), ("clang", [INLINED]),
                                ("clang", ["-gline-tables-only"]),
                                ("clang", [INLINED, "-gline-tables-only"])):
            with self.subTest(compiler=compiler, flags=flags):
                self.record(*flags, compiler=compiler)
                self.assertEqual(self.own_totals(), [("helper", "namesakes.c", 100),
                                                     ("helper", "namesakes_far.c", 20),
                                                     ("shared", "namesakes.h", 2)])
                top = self.stackreel("top", "run.db").stdout
                self.assertEqual(re.findall(r"(?:helper|shared).*", top), [*LABELS, "shared"])
        callers = self.stackreel("query", "run.db", "callers", "function=shared", "--no-header",
                                 "--format", "tsv").stdout
        self.assertEqual(callers, "2\t100.0\thelper\t\n")
        self.assertEqual(self.helpers_in_page("report", "run.db"), LABELS)

    def test_a_side_that_has_only_one_of_them_names_it_alike(self):
        self.record()
        self.stackreel("record", "-e", "none", "-o", "one.reel", "--", "./namesakes", "only")
        self.assertEqual(self.helpers_in_page("diff", "one.reel", "run.db"), LABELS)

    def test_they_stay_apart_when_databases_are_merged(self):
        self.record()
        self.stackreel("record", "-e", "none", "-o", "one.reel", "--", "./namesakes", "only")
        self.stackreel("analyze", "one.reel", "-o", "one.db")
        self.stackreel("analyze", "one.reel", "run.reel")
        together = self.own_totals()
        self.assertEqual([function for function, _, _ in together], ["helper", "helper", "shared"])
        self.stackreel("analyze", "run.reel", "-o", "both.db")
        for inputs in (["one.db", "both.db"], ["one.db", "run.reel"], ["one.reel", "both.db"]):
            self.stackreel("analyze", *inputs)
            self.assertEqual(self.own_totals(), together)

    def test_overloads_and_builds_with_less_debug_information_share_a_row(self):
        logs = []
        for compiler, level in (("g++", "-g"), ("clang++", "-gline-tables-only")):
            program = self.compile("names/overloads.cc", level, *LINK_SHARED, compiler=compiler,
                                   output=f"by-{compiler}")
            logs.append(f"{compiler}.reel")
            self.stackreel("record", "-e", "none", "-o", logs[-1], "--", program)
        for order in (logs, logs[::-1]):
            self.stackreel("analyze", *order, "-o", "run.db")
            self.assertEqual(self.own_totals(),
                             [("weigh", "overloads.cc", 60), ("shared", "namesakes.h", 2)])
            self.assertEqual(self.value("select count(*) from function_totals "
                                        "where function = 'main'"), 1)

    def test_builds_in_two_folders_pair_files_of_one_name_by_their_paths(self):
        for build in ("old", "new"):
            sources = []
            for folder, source in (("near", "namesakes.c"), ("far", "namesakes_far.c")):
                sources.append(self.dir / build / folder / "util.c")
                sources[-1].parent.mkdir(parents=True)
                shutil.copy(PROGRAMS / "names" / source, sources[-1])
            program = self.compile(*sources, f"-I{PROGRAMS / 'names'}", *LINK_SHARED,
                                   output=f"{build}/app")
            self.stackreel("record", "-e", "none", "-o", f"{build}.reel", "--", program)
        self.stackreel("analyze", "old.reel", "new.reel", "-o", "run.db")
        self.assertEqual(self.own_totals(), [("helper", "util.c", 200), ("helper", "util.c", 40),
                                             ("shared", "namesakes.h", 4)])

    def helpers_in_page(self, *command):
        self.stackreel(*command, "-o", "page.html")
        names = json.loads(unpack((self.dir / "page.html").read_text()))["names"]
        return sorted(name for name in names if "helper" in name)
