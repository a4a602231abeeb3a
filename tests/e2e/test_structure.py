"""tests/structure.py, on a small tree that keeps its rules until a test breaks one."""

import json
import os
import sys

from harness import ROOT, Scenario

TREE = {
    "common/array.h": "",
    "common/arch/arch.h": '#include "common/arch/x86_64/registers.h"',
    "common/arch/x86_64/registers.h": "",
    "common/binary/elf.h": "#include <gelf.h>",
    "format/model.h": '#include "common/array.h"',
    "format/read/reader.h": '#include "format/model.h"',
    "format/read/reader.c": "void read_log(void) {}",
    "format/write/writer.c": "void write_log(void) {}",
    "recorder/recorder.h": "",
    "recorder/collector/collector.h": '#include "format/model.h"',
    "recorder/sources/slots.h": '#include "recorder/collector/collector.h"',
    "schema/schema.h": "",
    "analyzer/analyzer.h": '#include "schema/schema.h"',
    "analyzer/store/sql.h": "#include <sqlite3.h>",
    "analyzer/a.h": "static inline int a_id(int number) { return number; }",
    "analyzer/a.c": "void b(void); void a(void) { b(); }",
    "analyzer/b.c": "void c(void); void b(void) { c(); }",
    "analyzer/c.c": "void c(void) {}",
    "cli/main.h": '#include "analyzer/analyzer.h"\n#include "recorder/recorder.h"',
}


class Structure(Scenario):
    def faults(self, changes, *files, library=("format/write/writer.c",)):
        tree = {**TREE, **changes}
        for name, text in tree.items():
            (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
            (self.dir / name).write_text(text + "\n")
        commands = [{"directory": str(self.dir), "file": str(self.dir / name),
                     "command": f"gcc -O2 -fPIC -I. -c {name} -o {name}.o"}
                    for name in tree if name.endswith(".c")]
        (self.dir / "compile_commands.json").write_text(json.dumps(commands))
        objects = " ".join(f"{name}.o" for name in library)
        self.execute("sh", "-ec", ";".join([
            *(entry["command"] for entry in commands), "rm -rf lib", "mkdir lib",
            f"gcc -shared -o lib/libstackreel.so {objects}", f"ar r lib/libstackreel.a {objects}"]))
        return self.check(*files)

    def check(self, *files):
        result = self.execute(sys.executable, "-B", ROOT / "tests" / "structure.py", ".", ".",
                              *files, status=None)
        self.assertEqual(result.returncode, 1 if result.stderr else 0, result.stderr)
        return result.stderr.splitlines()

    def test_a_tree_that_keeps_the_rules(self):
        self.assertEqual(self.faults({}), [])

    def test_a_build_that_is_out_of_date_or_empty_is_refused(self):
        self.faults({})
        os.utime(self.dir / "analyzer/a.c.o", (0, 0))
        (self.dir / "analyzer/b.c.o").unlink()
        (self.dir / "analyzer/new.c").touch()
        (fault,) = self.check()
        self.assertIn("out of date for analyzer/a.c, analyzer/b.c, analyzer/new.c", fault)
        (self.dir / "compile_commands.json").write_text("[]")
        (fault,) = self.check()
        self.assertIn("is not a build of", fault)

    def test_includes_that_run_the_wrong_way(self):
        wrong = [("common/", "format/model.h"), ("common/", "gelf.h"),
                 ("common/", "common/arch/x86_64/registers.h"),
                 ("format/", "recorder/recorder.h"), ("format/write/", "format/read/reader.h"),
                 ("recorder/", "analyzer/analyzer.h"), ("recorder/", "schema/schema.h"),
                 ("recorder/", "recorder/unwind/aarch64/code.h"),
                 ("recorder/collector/", "recorder/sources/slots.h"), ("schema/", "common/array.h"),
                 ("analyzer/", "recorder/recorder.h"), ("analyzer/", "cli/main.h"),
                 ("analyzer/", "sqlite3.h"), ("cli/", "sqlite3.h"), ("cli/", "analyzer/a.h"),
                 ("cli/", "format/model.h"), ("cli/", "recorder/sources/slots.h"),
                 ("analyzer/", "analyzer/store/sqlite/sql.h")]
        files = {f"{folder}wrong{number}.h": header for number, (folder, header) in enumerate(wrong)}
        faults = self.faults({file: f'#include "{header}"' for file, header in files.items()})
        self.assertCountEqual([fault.split(":")[0] for fault in faults],
                              [f"{file} includes {header}" for file, header in files.items()])

    def test_other_spellings_of_an_include(self):
        for line in ('#include "../format/model.h"', "#  include <format/model.h>"):
            (fault,) = self.faults({"common/array.h": line})
            self.assertIn("common/array.h includes format/model.h", fault)

    def test_two_files_in_a_circle(self):
        circle = {"analyzer/c.c": "void b(void); void c(void) { b(); }"}
        expected = ["a circle: analyzer/b.c uses c of analyzer/c.c, "
                    "analyzer/c.c uses b of analyzer/b.c"]
        self.assertEqual(self.faults(circle), expected)
        self.assertEqual(self.faults(circle, "analyzer/c.c"), expected)
        self.assertEqual(self.faults(circle, "analyzer/a.c"), [])

    def test_three_files_in_a_circle(self):
        (fault,) = self.faults({"analyzer/c.c": "void a(void); void c(void) { a(); }"})
        self.assertRegex(fault, "^a circle: .*a.c.*b.c.*c.c")

    def test_a_circle_through_an_inline_function(self):
        (fault,) = self.faults({"analyzer/b.c": '#include "a.h"\nint b(void) { return a_id(1); }'})
        self.assertIn("analyzer/b.c uses a_id", fault)

    def test_interposing_on_the_c_library_makes_no_circle(self):
        self.assertEqual(self.faults({
            "recorder/hook.c": "void note(void); int pause(void) { note(); return 0; }",
            "recorder/note.c": "int pause(void); void note(void) { pause(); }"}), [])

    def test_the_reader_in_the_library(self):
        faults = self.faults({}, library=("format/write/writer.c", "format/read/reader.c"))
        self.assertEqual([fault.split(":")[0] for fault in faults],
                         [f"libstackreel.{ending} holds format/read/reader.c"
                          for ending in ("so", "a")])
