"""Programs, command lines, logs and databases of earlier releases give those releases' answers."""

import platform
import re

from harness import ROOT
from transcript import Answer, Case, Replay, kinds_in, read_cases, spellings

TRANSCRIPTS = sorted((ROOT / "tests" / "compat").glob("*/*.transcript"))
assert TRANSCRIPTS


class Releases(Replay):
    """Has a test for each transcript, such as test_0_1_0_sql."""

    def replay(self, path):
        self.kinds = kinds_in([case for other in path.parent.glob("*.transcript")
                               for case in read_cases(other)])
        self.unpack(path.parent)
        cases = read_cases(path)
        self.assertTrue(cases)
        for case in cases:
            self.assertIsNotNone(case.answer, f"{case.command} has no answer")
            for command in spellings(case.command):
                with self.subTest(command):
                    self.check(case, command)


for transcript in TRANSCRIPTS:
    # NAME.PROCESSOR.transcript runs programs that were compiled for that processor.
    if transcript.suffixes[:-1] in ([], [f".{platform.machine()}"]):
        setattr(Releases, re.sub(r"\W", "_", f"test_{transcript.parent.name}_{transcript.stem}"),
                lambda self, path=transcript: self.replay(path))


class Rules(Replay):
    """Each rule allows what a later release may add, and nothing else."""

    kinds = {"cpu", "alloc"}

    def assertRule(self, rule, old, allowed, refused):
        def check(new):
            (self.dir / "new").write_text(new)
            self.check(Case(rule, "", Answer(old, 0)), "echo a notice >&2; cat new")

        for new in (old, *allowed):
            check(new)
        for new in refused:
            with self.subTest(new), self.assertRaises(AssertionError):
                check(new)

    def test_same(self):
        self.assertRule("same", "a 0.123456789\n", ["a 0.12345678901\n"],
                        ["", "a 0.123456788\n", "a 0.123456789\nb\n"])

    def test_unordered(self):
        self.assertRule("unordered", "a\nb\n", ["b\na\n"], ["a\n", "a\nb\nb\n"])

    def test_columns(self):
        self.assertRule("columns", "a,b\n1,2\n", ["a,b,c\n1,2,3\n"],
                        ["a,b\n", "a,b\n1,23\n", "a,c,b\n1,3,2\n", "a,b\n1,2\n3,4\n"])

    def test_lines(self):
        self.assertRule("lines", "a 1\nb\n", ["new\na   1\nnew\nb\n"], ["b\na 1\n", "a 12\nb\n"])

    def test_json(self):
        self.assertRule("json", '[{"a":1}]', ['[{"b":2,"a":1}]'],
                        ["[]", '[{"b":1}]', '[{"a":2}]', '[{"a":1},{"a":1}]'])

    def test_rows(self):
        head = "kind,stack_id,value"
        self.assertRule("rows", f"{head}\ncpu,1,5\n", [f"{head},state\nwall,1,9,x\ncpu,2,5,\n"],
                        [f"{head}\n", f"{head}\ncpu,1,6\n", f"{head}\ncpu,,5\n",
                         f"{head}\ncpu,1,5\nalloc,1,5\n", "kind,stack_id,total\ncpu,1,5\n"])

    def test_exit_status_and_message(self):
        refusal = Case("refused", "", Answer("", 2))
        self.check(refusal, "echo stackreel: no >&2; exit 2")
        for command in ("exit 2", "echo stackreel: no >&2; exit 1", "echo stackreel: no; exit 2"):
            with self.subTest(command), self.assertRaises(AssertionError):
                self.check(refusal, command)
