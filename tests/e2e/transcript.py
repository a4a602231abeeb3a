"""Transcripts: command lines with the answers that a release gave. See tests/compat/README.md.

As a program, `transcript.py FILE...` fills in the answers that the files lack, from the build in
$STACKREEL_BUILD. It never changes an answer."""

import collections
import csv
import gzip
import io
import json
import os
import re
import shutil
import sys
from pathlib import Path

from harness import INCLUDE_DIR, LIBRARY_DIR, ROOT, STACKREEL, Scenario
from scripted import protobuf_fields
from truth import AS_ROOT

Answer = collections.namedtuple("Answer", "output status")
Case = collections.namedtuple("Case", "rule command answer")

CASE = re.compile(r"^(\w+)\$ (.*)\n(?:((?:\|.*\n)*)exit (\d+)\n)?", re.M)
ALTERNATIVES = re.compile(r"@\((.*?)\)")
# Row numbers and prose. Only whether they are NULL is promised; joins check the numbers.
OPAQUE_COLUMNS = {"event_id", "stack_id", "module_id", "process_id", "meaning", "problem"}


def read_cases(path):
    text = path.read_text()
    stray = [line for line in CASE.sub("", text).splitlines() if line and line[0] != "#"]
    assert not stray, f"{path} has lines that belong to no case: {stray}"
    return [Case(rule, command,
                 Answer(re.sub(r"(?m)^\| ?", "", output), int(status)) if status else None)
            for rule, command, output, status in CASE.findall(text)]


def spellings(command):
    """`a @(b|c)` stands for `a b` and `a c`."""
    found = ALTERNATIVES.search(command)
    if not found:
        return [command]
    return [spelling for choice in found[1].split("|")
            for spelling in spellings(command[:found.start()] + choice + command[found.end():])]


def rounded(text):
    """The last digits of a real depend on the maths library and on the order of a sum."""
    return re.sub(r"\d+\.\d{8,}", lambda real: f"{float(real[0]):.9g}", text)


def fields_of(message):
    fields = collections.defaultdict(list)
    for number, value in protobuf_fields(message):
        fields[number].append(value)
    return fields


def numbers(values):
    """A repeated field's signed numbers, packed or not."""
    found = []
    for value in values:
        found += [value] if isinstance(value, int) else [
            sum((byte & 0x7F) << 7 * place for place, byte in enumerate(coded))
            for coded in re.findall(rb"[\x80-\xff]*[\0-\x7f]", value)]
    return [number - (number >> 63 << 64) for number in found]


def describe_pprof(data):
    """What a profile means, whatever its ids and the order of its tables."""
    profile = fields_of(gzip.decompress(data))

    def text(fields, number):
        return profile[6][sum(fields[number])].decode()

    def table(number):
        return {entry[1][0]: entry for entry in map(fields_of, profile[number])}

    def value_types(number):
        return [f"{text(one, 1)}/{text(one, 2)}" for one in map(fields_of, profile[number])]

    functions, locations = table(5), table(4)
    samples = []
    for sample in map(fields_of, profile[2]):
        lines = [fields_of(line) for one in numbers(sample[1]) for line in locations[one][4]]
        frames = [f"{text(functions[line[1][0]], 2)}:{sum(line[2])}" for line in reversed(lines)]
        labels = sorted(f"{text(label, 1)}={text(label, 2) or sum(label[3])}"
                        for label in map(fields_of, sample[3]))
        samples.append(" ".join([";".join(frames), *labels, *map(str, numbers(sample[2]))]))
    head = ["types", *value_types(1), "period", sum(profile[12]), *value_types(11),
            "duration", sum(profile[10])]
    return "".join(f"{line}\n" for line in [" ".join(map(str, head)), *sorted(samples)])


def without_new_keys(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: without_new_keys(old[key], new[key]) for key in new if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(without_new_keys, old, new))
    return new


def kinds_in(cases):
    tables = [csv.DictReader(io.StringIO(case.answer.output))
              for case in cases if case.rule == "rows" and case.answer]
    return {row["kind"] for table in tables for row in table if "kind" in row}


class Replay(Scenario):
    """Runs a transcript's commands in order, in a copy of its folder."""

    maxDiff = None
    kinds = frozenset()  # those that the release knew

    def unpack(self, release):
        for folder in (ROOT / "tests" / "fixtures", release):
            shutil.copytree(folder, self.dir, dirs_exist_ok=True)
        for packed in self.dir.glob("*.gz"):
            packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
            packed.with_suffix("").chmod(0o755)

    def ask(self, rule, command):
        """Returns the answer, and what went to standard error."""
        env = {"PATH": f"{STACKREEL.parent}:{os.environ['PATH']}", "LIB": str(LIBRARY_DIR),
               "INCLUDE": str(INCLUDE_DIR), "AS_ROOT": " ".join(AS_ROOT), "LC_ALL": "C",
               "DEBUGINFOD_URLS": ""}
        result = self.execute("bash", "-e", "-o", "pipefail", "-c", command, env=env, status=None,
                              text=False, errors=None)
        if rule == "pprof" and result.returncode == 0:
            output = describe_pprof(result.stdout)
        else:
            output = "" if rule == "status" else result.stdout.decode()
        # The shell may have become the command, and then does not translate its death.
        status = result.returncode if result.returncode >= 0 else 128 - result.returncode
        return Answer(rounded(output), status), result.stderr.decode(errors="replace")

    def check(self, case, command):
        answer, messages = self.ask(case.rule, command)
        self.assertEqual(answer.status, case.answer.status, f"{command}\n{messages}")
        if case.rule == "refused":
            self.assertRegex(messages, r"(?m)^(stackreel|Usage): ")
        getattr(self, f"compare_{case.rule}")(case.answer.output, answer.output)

    def compare_same(self, old, new):
        self.assertEqual(old, new)

    compare_status = compare_refused = compare_pprof = compare_same

    def compare_unordered(self, old, new):
        self.assertEqual(sorted(old.splitlines()), sorted(new.splitlines()))

    def compare_columns(self, old, new):
        old, new = old.splitlines(), new.splitlines()
        for index, (was, now) in enumerate(zip(old, new)):
            if was and now.startswith((f"{was},", f"{was}\t", f"{was}  ")):
                new[index] = was
        self.assertEqual(old, new)

    def compare_lines(self, old, new):
        rest = iter(line.split() for line in new.splitlines())
        for line in old.splitlines():
            self.assertTrue(line.split() in rest, f"{line!r} is not in its place in\n{new}")

    def compare_json(self, old, new):
        self.assertEqual(json.loads(old), without_new_keys(json.loads(old), json.loads(new)))

    def compare_rows(self, old, new):
        (columns, *old), (new_columns, *new) = (csv.reader(io.StringIO(one)) for one in (old, new))
        self.assertEqual(columns, new_columns[:len(columns)])
        if "kind" in columns:
            new = [row for row in new if row[columns.index("kind")] in self.kinds]

        def promised(rows):
            return sorted(["*" if value and name in OPAQUE_COLUMNS else value
                           for name, value in zip(columns, row)] for row in rows)

        self.assertEqual(promised(old), promised(new))


def fill_in(path):
    replay, cases = Replay(), iter(read_cases(path))

    def answered(found):
        case = next(cases)
        first, *others = spellings(case.command)
        answer, _ = replay.ask(case.rule, first)
        case = case._replace(answer=case.answer or answer)
        replay.kinds |= kinds_in([case])
        for command in others:
            replay.check(case, command)
        lines = [f"| {line}" if line else "|" for line in case.answer.output.splitlines()]
        return "\n".join([f"{found[1]}$ {found[2]}", *lines, f"exit {case.answer.status}\n"])

    replay.setUp()
    try:
        replay.unpack(path.parent)
        path.write_text(CASE.sub(answered, path.read_text()))
    finally:
        replay.doCleanups()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        fill_in(Path(name))
