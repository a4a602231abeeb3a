"""Arguments that are probably mistakes warn, and do what they always did. Names stay text."""

import gzip
import os
import re
import unittest

from harness import LINK_SHARED, STACKREEL
from pprof_files import Builder
from scripted import MS, Script, ScriptedScenario


class Mistakes(ScriptedScenario):
    def setUp(self):
        super().setUp()
        script = Script().builtin_kinds()
        script.mark(0, "steady")
        script.event("cpu", "ab", MS, MS)
        script.free(script.event("alloc", "ac", MS, 64), 3 * MS)
        self.analyze(script, 10 * MS)

    def warnings(self, words):
        lines = self.stackreel(*words.split()).stderr.splitlines()
        return "\n".join(line for line in lines if line.startswith("stackreel: warning: "))

    def test_a_name_that_contradicts_the_format(self):
        for words, content in {
            "export run.db -o x.svg": "a gzipped pprof profile",
            "export run.db --format pprof -o x.folded": "a gzipped pprof profile",
            "export run.db -o x.folded.gz": "a gzipped pprof profile",
            "export run.db --format folded -o x.PB.GZ": "folded stacks",
            "export run.db --every 4ms -o x.json": "a gzipped pprof profile",
            "report run.db -o x.pb.gz": "an HTML page",
            "report run.db -o x.html.gz": "an HTML page, not gzipped",
            "analyze run.reel -o x.reel": "an SQLite database",
            "diff run.db run.db -o x.html.gz": "a gzipped pprof profile",
            "bundle run.reel -o x.tar.gz": "a directory",
            "record -e none -o x.db true": "a log",
        }.items():
            with self.subTest(words):
                name = words.split("-o ")[1].split()[0]
                self.assertEqual(self.warnings(words).count(f"despite its name, {name} is {content}"), 1)
        self.assertIn(b"fn_b", gzip.decompress((self.dir / "x.svg").read_bytes()))

    def test_a_repeated_option_says_what_it_drops(self):
        for words, dropped in {
            "top run.db -k alloc --kind=cpu": "--kind is given more than once: 'alloc' is dropped",
            "export run.db -o a.pb.gz -o b.pb.gz": "'a.pb.gz' is dropped for 'b.pb.gz'",
            "query run.db hot-functions limit=1 limit=2": "limit is given more than once: '1'",
            "diff run.db run.db --drift 1 --drift 2": "'1' is dropped",
            "diff run.db --phase x --old-phase steady --new-phase steady": "--phase is dropped",
            "record -e none -o a.reel --hz 10 --hz=20 true": "--hz is given more than once: '10'",
        }.items():
            with self.subTest(words):
                self.assertIn(dropped, self.warnings(words))
        self.assertEqual([path.name for path in self.dir.glob("*.pb.gz")], ["b.pb.gz"])

    def test_a_bare_time_still_means_seconds(self):
        self.assertIn("--wait-threshold 5 has no unit, so it means 5 seconds",
                      self.warnings("record -e block --wait-threshold 5 -o a.reel sleep 0.01"))
        self.assertIn("sampled below 5.00 s", self.stackreel("info", "a.reel").stdout)
        self.assertIn("within 1 has no unit", self.warnings("query run.db short-lived within=1"))
        self.assertIn("--to 3000000 has no unit", self.warnings("top run.db --to 3000000"))

    def test_what_is_meant_gets_no_warning(self):
        for words in ["export run.db -o x.pb.gz --to 5", "export run.db -o x.prof",
                      "export run.db --format folded -o x.txt", "export run.db -o x.folded",
                      "report run.db -o page", "analyze run.reel -o x.sqlite --debug-dir . --debug-dir /",
                      "top run.db -k cpu -k cpu", "diff run.db run.db -o x.html -o x.pb.gz",
                      "query run.db short-lived within=5s",
                      "record -e block -e mutex --wait-threshold 0 --duration 30 -o x.log true"]:
            with self.subTest(words):
                self.assertNotRegex(self.warnings(words), "despite|more than once|no unit")

    def test_stackreel_start_leaves_its_warnings_in_the_log(self):
        program = self.compile("start_options.c", *LINK_SHARED)
        for options, wanted in {
            "-e block --hz 10 --hz=20 --wait-threshold 5":
                {"start_option_repeated": 1, "start_threshold_without_unit": 1},
            "-e block -e mutex --hz 10 --hz 10 --lossless --lossless --wait-threshold 5s": {},
        }.items():
            self.assertEqual(self.execute(program, options).stderr, "")
            said = self.stackreel("analyze", "run.reel", "-o", "run.db").stderr
            self.assertEqual({reason: count for reason, count in self.losses().items()
                              if reason.startswith("start_")}, wanted)
            self.assertEqual("more than once" in said, bool(wanted))


ODD = b"\x1b[2J\nforged\xff\xe2\x80\xae"
SHOWN = r"\x1b[2J\nforged\xff\xe2\x80\xae"


class Names(ScriptedScenario):
    def assert_escaped(self, *arguments):
        """An @ in an argument stands for the odd bytes."""
        words = [word.replace("@", os.fsdecode(ODD)) for word in arguments]
        result = self.stackreel(*words, status=None, errors="strict")
        shown = result.stdout + result.stderr
        self.assertIn(result.returncode, (0, 1, 2, 127), shown)
        self.assertNotRegex(shown, re.compile("[\0-\x08\x0b-\x1f\u202e]|^forged", re.M))
        self.assertIn(SHOWN, shown)

    def test_names_from_a_log_and_from_the_command_line(self):
        script = Script().builtin_kinds().kind(b"k" + ODD, b"u" + ODD)
        thread = script.thread(script.process(7, command=ODD), 7, b"t" + ODD, {b"l" + ODD: ODD})
        script.mark(0, b"p" + ODD)
        script.event(b"k" + ODD, "ab", MS, 1, thread)
        self.write_log(script, 10 * MS, name=os.fsdecode(b"log" + ODD), host=os.fsdecode(ODD))
        for words in ["analyze log@ -o db@ --explain", "info log@", "info db@", "top db@ -k k@",
                      "top db@ -k wrong", "top db@ -k k@ --phase wrong", "top db@ -k k@ --thread wrong",
                      "top db@ -k k@ --label wrong=1", "top db@ -k k@ --label l@=wrong",
                      "top db@ --sort @", "top db@ -k a@ -k k@", "top missing@", "top --a@", "a@",
                      "diff db@ db@ -k k@ --per k@", "diff db@ db@ -k cpu", "report db@ -o page@",
                      "export db@ -k k@ -o x@.svg", "export db@ -k k@ --every 1s -o x@",
                      "query db@ by-thread kind=k@", "query db@ callers function=@ kind=k@",
                      "bundle log@ -o folder@", "symbolize db@", "mark db@ x",
                      "record -e none -o x@.db true", "record -o x.reel missing@",
                      "analyze log@ --rules missing@"]:
            with self.subTest(words):
                self.assert_escaped(*words.split())

    def test_names_from_an_import(self):
        profile = Builder("samples/count")
        stand_in = "?" * len(ODD)
        mapping = profile.mapping(0x1000, 0x2000, 0, f"/m{stand_in}")
        profile.sample([profile.location(f"function{stand_in}", file=stand_in),
                        profile.location(address=0x1100, mapping=mapping)], [1])
        (self.dir / "input").write_bytes(profile.encode().replace(stand_in.encode(), ODD))
        for words in ["analyze input", "analyze input --explain", "top input", "diff input input",
                      "query input callers function=function"]:
            with self.subTest(words):
                self.assert_escaped(*words.split())
        (self.dir / "input").write_bytes(b"a profile: total 1\n\x1b[2J\xff\n")
        self.assertRefused("analyze", "input", saying=re.escape(r'found "\x1b[2J\xff"'))

    def test_a_suggested_command_can_be_pasted(self):
        self.write_log(Script().builtin_kinds(), MS)
        said = self.stackreel("analyze", "run.reel", "-o", os.fsdecode(b"it's\\" + ODD)).stderr
        self.execute("bash", "-c", '"$0" info ' + re.search("Next: stackreel top (.*)", said)[1],
                     STACKREEL)


if __name__ == "__main__":
    unittest.main()
